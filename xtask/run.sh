#!/bin/sh
# Runs the bundled tests, benchmark and examples. Needs neither Rust nor a network.
set -eu
bundle=$(dirname "$0")
here=$bundle/programs
if [ ! -d "$here" ]; then
    # Several runs may start at once: the first to finish unpacking wins.
    fresh=$(mktemp -d "$bundle/unpacking.XXXXXX")
    tar -xJf "$bundle/programs.tar.xz" -C "$fresh"
    mv -T "$fresh" "$here" 2>/dev/null || rm -r "$fresh"
fi
task=${1:-help}
[ $# -eq 0 ] || shift

case $task in
test)
    REQUIRE_GPU=1 exec "$here/suite" "$@"
    ;;
sanitize)
    tool=memcheck
    if [ "${1:-}" = --tool ]; then
        tool=${2:?name a tool}
        shift 2
    fi
    PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
    # The suite checks every status itself, and makes some calls fail on purpose.
    REQUIRE_GPU=1 SANITIZE=1 exec compute-sanitizer --tool "$tool" --error-exitcode 1 \
        --report-api-errors no "$here/suite" "$@"
    ;;
bench)
    exec "$here/bench" "$@"
    ;;
example)
    if [ -f "$here/examples/${1:-}" ]; then
        example=$here/examples/$1
        shift
        exec "$example" "$@"
    fi
    echo "name one of these examples:" >&2
    ls "$here/examples" >&2
    ;;
*)
    cat >&2 <<USAGE
usage: $0 test [FILTER]    (set STRESS=1 for the long tests too)
       $0 sanitize [--tool memcheck|racecheck|initcheck|synccheck] [FILTER]
       $0 bench [GROUP...] [--seed N] [--out FILE.csv]
       $0 example NAME [ARGUMENT...]
USAGE
    ;;
esac
exit 2
