// The Level 1 routines that give one number: dot, nrm2, asum, iamax and iamin.
#include "reduce.cuh"
#include "walk.cuh"

// An operation is a running result. It can `start`, `add` the elements at an index,
// which rises from call to call, be combined with another by `+`, and `finish`.

template <class T>
struct Dot {
  T sum;

  static DEVICE Dot start() { return {}; }
  DEVICE void add(T x, T y, i64) { sum = mul_add(x, y, sum); }
  DEVICE Dot operator+(Dot other) const { return {sum + other.sum}; }
  DEVICE T finish() const { return sum; }
};

template <class T>
struct Asum {
  Real<T> sum;

  static DEVICE Asum start() { return {}; }
  DEVICE void add(T x, T, i64) { sum += abs1(x); }
  DEVICE Asum operator+(Asum other) const { return {sum + other.sum}; }
  DEVICE Real<T> finish() const { return sum; }
};

// A sum of squares that neither overflows nor underflows.
template <class R>
struct Squares;

// The square of any f32 is a normal f64.
template <>
struct Squares<f32> {
  f64 sum;

  DEVICE void add(f64 x) { sum = fma(x, x, sum); }
  DEVICE Squares operator+(Squares other) const { return {sum + other.sum}; }
  DEVICE f32 root() const { return sqrt(sum); }
};

// Blue's method: numbers whose squares would leave the normal range are scaled by a power of two
// and summed apart. Scaled up, even the least subnormal has an exact square. NaNs count as middling.
template <>
struct Squares<f64> {
  static constexpr f64 SMALL = 0x1p-511, UP = 0x1p537, LARGE = 0x1p486, DOWN = 0x1p-538;
  f64 small, middling, large;

  DEVICE void add(f64 x) {
    const bool is_small = fabs(x) < SMALL, is_large = fabs(x) > LARGE;
    x *= is_small ? UP : is_large ? DOWN : 1;
    if (is_small) small = fma(x, x, small);
    if (is_large) large = fma(x, x, large);
    if (!is_small && !is_large) middling = fma(x, x, middling);
  }

  DEVICE Squares operator+(Squares other) const {
    return {small + other.small, middling + other.middling, large + other.large};
  }

  DEVICE f64 root() const {
    if (large > 0) return sqrt(large + middling * DOWN * DOWN) / DOWN;
    if (small > 0) return hypot(sqrt(middling), sqrt(small) / UP);
    return sqrt(middling);
  }
};

template <class T>
struct Nrm2 {
  Squares<Real<T>> squares;

  static DEVICE Nrm2 start() { return {}; }
  DEVICE void add(T x, T, i64) {
    squares.add(real(x));
    if constexpr (Traits<T>::COMPLEX) squares.add(x.im);
  }
  DEVICE Nrm2 operator+(Nrm2 other) const { return {squares + other.squares}; }
  DEVICE Real<T> finish() const { return squares.root(); }
};

// The first index at which |x| is greatest, or least. As in cuBLAS, index 0 stands until an element
// beats the worst possible size, which a NaN never does.
template <class T, bool GREATEST>
struct Extreme {
  Real<T> size;
  i64 index;

  static DEVICE Extreme start() { return {GREATEST ? 0 : __int_as_float(0x7f800000), 0}; }
  DEVICE bool loses_to(Real<T> other) const { return GREATEST ? other > size : other < size; }
  DEVICE void add(T x, T, i64 at) {
    if (loses_to(abs1(x))) *this = {abs1(x), at};
  }
  DEVICE Extreme operator+(Extreme other) const {
    return loses_to(other.size) || (other.size == size && other.index < index) ? other : *this;
  }
  DEVICE i64 finish() const { return index; }
};

template <class T>
using Iamax = Extreme<T, true>;
template <class T>
using Iamin = Extreme<T, false>;

// Where the result goes. It has a twin in src/level1/mailbox.rs.
struct Output {
  void* address;
  i32 polled;

  // The host polls a mailbox, so each 32-bit word goes out in one store with a bit set above it.
  template <class V>
  DEVICE void write(V value) const {
    if (!polled) {
      *static_cast<V*>(address) = value;
      return;
    }
    UNROLL for (int i = 0; i < sizeof(V) / 4; i++) {
      static_cast<volatile u64*>(address)[i] = 1ull << 32 | word_of(value, i);
    }
  }
};

// The blocks take tiles in turn. The tuning is in src/level1/reduce.rs.
// embed: Reduce<Dot|Nrm2|Asum|Iamax|Iamin, f32|f64, true, 512, 4>
// embed: Reduce<Dot|Nrm2|Asum|Iamax|Iamin, f32|f64, false, 512, 8>
template <template <class> class Operation, class T, bool PACKED, int BLOCK, int DEPTH>
struct Reduce : Block<BLOCK, 1024 / BLOCK> {
  using Running = Operation<T>;
  static_assert(sizeof(Running) <= 32, "the launcher leaves this much room for each block");

  struct Args {
    Walk<T, PACKED> walk;
    Running* partials;
    u32* counter;
    Output output;
  };

  static DEVICE void run(const Args& args) {
    const auto& walk = args.walk;
    const auto add = [&](Running& to, T x, T y, i64 index) {
      to.add(conj_if(walk.x.conjugate, x), conj_if(walk.y.conjugate, y), index);
    };

    Running total = Running::start();
    walk.template each_step<BLOCK, DEPTH>([&](u64 step, auto x, auto y) {
      UNROLL for (int i = 0; i < decltype(x)::LEN; i++) add(total, x.at[i], y.at[i], walk.start(step) + i);
    });

    if (const i64 edge = walk.edge(); edge >= 0) {
      Running alone = Running::start();
      add(alone, walk.x[edge], walk.y[edge], edge);
      total = total + alone;
    }

    if (grid_reduce<BLOCK>(total, Running::start(), Plus{}, args.partials, args.counter)) {
      args.output.write(total.finish());
    }
  }
};
