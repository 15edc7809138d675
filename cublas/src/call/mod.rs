//! The path from a public routine to a C function.
//!
//! A routine is a public method that hands its arguments to [`routine!`], and a function of the same
//! name that checks the shapes, asks for a route, lowers the views and makes the call with [`blas!`].

pub(crate) mod argument;
pub(crate) mod lower;
pub(crate) mod operand;
pub(crate) mod padded;
pub(crate) mod result;

use std::fmt::{Debug, Write};

use crate::{Handle, Plan, Result};

/// The body of a public routine: converts each argument with `into`, and passes them to the function
/// of the same name, tracing the call and reporting its error. One after a `;` is passed as it is.
macro_rules! routine {
    ($blas:ident, $name:ident($($argument:ident),* $(; $plain:ident)?)) => {{
        $(#[allow(clippy::useless_conversion)] let $argument = $argument.into();)*
        let trace = log::log_enabled!(log::Level::Trace)
            .then(|| $crate::call::describe(&[$((stringify!($argument), &$argument)),*]));
        $blas.routine(stringify!($name), trace, || $name($blas, $($argument),* $(, $plain)?))
    }};
}

/// Calls a function of `cublas_sys` as it is, and checks its status. Needs an `unsafe` block.
macro_rules! checked {
    ($function:ident $arguments:tt) => {
        $crate::status::check(stringify!($function), cublas_sys::$function $arguments)
    };
    ($module:ident::$function:ident $arguments:tt) => {
        $crate::status::check(stringify!($function), cublas_sys::$module::$function $arguments)
    };
}

/// Makes a cuBLAS call whose first parameter is the handle. Needs an `unsafe` block.
///
/// ```text
/// blas!(blas, T: [cublasSscal cublasDscal cublasCscal cublasZscal](n, alpha, &x, x.inc))
/// blas!(blas, T: [_ _ cublasCgemm3m cublasZgemm3m](…))       for some of the types
/// blas!(blas, cublasGemmEx(…))                               for one function
/// blas!(narrow blas, …)                                      where there is no `_64` twin
/// ```
///
/// Each argument is an [`Argument`](argument::Argument). From them it works out the operands to order,
/// the pointer mode, and whether the `_64` twin is needed. The caller vouches that the sizes describe
/// the operands, that their types are the function's, and that outputs are borrowed exclusively.
macro_rules! blas {
    (narrow $blas:ident, $($call:tt)*) => { blas!(@start narrow $blas, $($call)*) };
    ($blas:ident, $($call:tt)*) => { blas!(@start twin $blas, $($call)*) };

    (@start $width:ident $blas:ident, $function:ident($($argument:expr),* $(,)?)) => {
        blas!(@name ($width $blas $function) [] $($argument,)*)
    };
    (@start $width:ident $blas:ident, $type:ty: $functions:tt ($($argument:expr),* $(,)?)) => {
        blas!(@name ($width $blas ($type: $functions)) [] $($argument,)*)
    };

    // Hygiene makes each `argument` a new variable.
    (@name $call:tt [$($named:ident)*] $next:expr, $($rest:expr,)*) => {{
        let argument = $next;
        blas!(@name $call [$($named)* argument] $($rest,)*)
    }};
    (@name ($width:ident $blas:ident $functions:tt) [$($argument:ident)*]) => {{
        use $crate::call::argument::{Argument, Call, Needs};
        let needs = Needs::default()$(.and($argument.needs()))*;
        $blas.enter(&[$blas.scratch.memory(), $($argument.memory()),*], |queue| {
            let mut call = Call::begin($blas, queue, needs)?;
            $(let $argument = $argument.lower(&mut call)?;)*
            blas!(@pick $functions ($width $blas needs [$($argument)*]))
        })
    }};

    (@pick ($type:ty: [$s:tt $d:tt $c:tt $z:tt]) $call:tt) => {
        match <$type as $crate::Float>::PRECISION {
            $crate::Precision::S => blas!(@pick $s $call),
            $crate::Precision::D => blas!(@pick $d $call),
            $crate::Precision::C => blas!(@pick $c $call),
            $crate::Precision::Z => blas!(@pick $z $call),
        }
    };
    (@pick _ $call:tt) => { unreachable!("the routine's bounds rule this type out") };
    (@pick $function:ident (twin $blas:ident $needs:ident $arguments:tt)) => {
        match $needs.wants_64_bits() {
            Ok(true) => pastey::paste!(blas!(@call $blas [<$function _64>] $arguments)),
            Ok(false) => blas!(@call $blas $function $arguments),
            Err(too_large) => Err(too_large),
        }
    };
    (@pick $function:ident (narrow $blas:ident $needs:ident $arguments:tt)) => {
        $needs.require_32_bits().and_then(|()| blas!(@call $blas $function $arguments))
    };

    (@call $blas:ident $function:ident [$($argument:ident)*]) => {
        checked!($function($blas.raw(), $($crate::call::argument::ToC::to_c(&$argument)),*))
    };
}

// After the macros, which it uses.
mod rearrange;

impl Handle {
    /// Runs a routine's body. `trace` describes its arguments, if calls are being logged.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn routine<R>(
        &self,
        name: &'static str,
        trace: Option<String>,
        body: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        crate::report(self.error_mode(), name, || {
            self.require_idle()?;
            self.last_plan.set(Plan::CUBLAS);
            let result = body();
            if let Some(arguments) = trace {
                log::trace!("{name}({arguments}) on {}", self.last_plan.get());
            }
            result
        })
    }
}

#[cold]
pub(crate) fn describe(arguments: &[(&str, &dyn Debug)]) -> String {
    let mut text = String::new();
    for (name, value) in arguments {
        let comma = if text.is_empty() { "" } else { ", " };
        let _ = write!(text, "{comma}{name}: {value:?}");
    }
    text
}
