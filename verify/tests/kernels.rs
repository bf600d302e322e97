//! Every CPU kernel against its reference, on every instruction set and with every algorithm.

use evsharp_core::cpu::Algorithm;
use evsharp_verify::{Subject, cases, check_property};

macro_rules! kernels {
    ($($op:ident: $count:literal cases with $algorithms:expr;)*) => {$(
        #[test]
        fn $op() {
            if let Err(report) = check_property(&Subject::cpus(&$algorithms), cases::$op(), $count) {
                panic!("{report}");
            }
        }
    )*};
}

kernels! {
    conv: 128 cases with Algorithm::ALL;
    deform: 96 cases with Algorithm::ALL;
    edi: 128 cases with [Algorithm::Direct];
    eger: 128 cases with [Algorithm::Direct];
    implicit: 128 cases with [Algorithm::Direct];
    map: 128 cases with [Algorithm::Direct];
    mix: 64 cases with [Algorithm::Direct];
    resample: 128 cases with [Algorithm::Direct];
    sparse_conv: 96 cases with [Algorithm::Direct];
}
