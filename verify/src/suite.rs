//! Everything that a device must pass, as the rows of a table. `evsharp verify` and the tests both run it.

use std::{fmt, str::FromStr, sync::Arc};

use evsharp_core::{Result, Size, cpu::Algorithm, passes};
use evsharp_cuda::{Cuda, Precision, Variant, driver::Device};
use proptest::{prelude::*, strategy::BoxedStrategy};

use crate::{
    Case, Draws, Rounding, Subject, cases,
    golden::{Golden, forward_tolerance},
    graphs, pipeline, relative_error,
};

macro_rules! topics {
    ($($(#[$doc:meta])* $topic:ident $name:literal,)*) => {
        /// What a row checks.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Topic {
            $($(#[$doc])* $topic,)*
        }

        impl Topic {
            /// All of them.
            pub const ALL: &[Self] = &[$(Self::$topic),*];

            /// Its name in the table.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$topic => $name,)*
                }
            }
        }
    };
}

topics! {
    /// [`cases::conv`].
    Conv "conv",
    /// [`cases::sparse_conv`].
    SparseConv "sparse-conv",
    /// [`cases::deform`].
    Deform "deform",
    /// [`cases::implicit`].
    Implicit "implicit",
    /// [`cases::resample`].
    Resample "resample",
    /// [`cases::map`].
    Map "map",
    /// [`cases::mix`].
    Mix "mix",
    /// [`cases::eger`].
    Eger "eger",
    /// [`cases::edi`].
    Edi "edi",
    /// [`cases::conv_gradient`].
    ConvGradient "conv-gradient",
    /// [`cases::deform_gradient`].
    DeformGradient "deform-gradient",
    /// [`cases::implicit_gradient`].
    ImplicitGradient "implicit-gradient",
    /// [`cases::transposed`].
    Transposed "transposed",
    /// [`cases::learned`].
    Learned "learned",
    /// [`cases::excerpt`].
    Excerpt "excerpt",
    /// [`cases::reduce`].
    Reduce "reduce",
    /// [`cases::adam`].
    Adam "adam",
    /// [`graphs::random`], fused and not.
    Graphs "graphs",
    /// Whole SAN against the golden cases.
    San "san",
    /// [`pipeline::check`].
    Pipeline "pipeline",
}

impl FromStr for Topic {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        Self::ALL.iter().copied().find(|topic| topic.name() == name).ok_or_else(|| format!("there is no op `{name}`"))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Topic {
    /// None for whole methods, whose cases are not drawn.
    fn cases(self) -> Option<BoxedStrategy<Case>> {
        Some(match self {
            Self::Conv => cases::conv().boxed(),
            Self::SparseConv => cases::sparse_conv().boxed(),
            Self::Deform => cases::deform().boxed(),
            Self::Implicit => cases::implicit().boxed(),
            Self::Resample => cases::resample().boxed(),
            Self::Map => cases::map().boxed(),
            Self::Mix => cases::mix().boxed(),
            Self::Eger => cases::eger().boxed(),
            Self::Edi => cases::edi().boxed(),
            Self::ConvGradient => cases::conv_gradient().boxed(),
            Self::DeformGradient => cases::deform_gradient().boxed(),
            Self::ImplicitGradient => cases::implicit_gradient().boxed(),
            Self::Transposed => cases::transposed().boxed(),
            Self::Learned => cases::learned().boxed(),
            Self::Excerpt => cases::excerpt().boxed(),
            Self::Reduce => cases::reduce().boxed(),
            Self::Adam => cases::adam().boxed(),
            Self::Graphs => (graphs::random(), any::<bool>())
                .prop_map(|(case, fused)| if fused { optimised(case) } else { case })
                .boxed(),
            Self::San | Self::Pipeline => return None,
        })
    }
}

fn optimised(case: Case) -> Case {
    Case { graph: passes::optimise(case.graph), ..case }
}

/// A device at one precision: a back end under each setting that picks other code.
#[derive(Clone)]
pub struct Target {
    /// None for the CPU.
    cuda: Option<Cuda>,
    precision: Precision,
    /// The size of the frames in [`Topic::Pipeline`].
    frame: Size,
}

/// A row that has passed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// How many cases ran, over all variants.
    pub cases: u32,
    /// The largest share of its bound that any error took.
    pub worst: f64,
}

impl Target {
    /// The processor, with each instruction set and algorithm, if it has the precision.
    pub fn cpu(precision: Precision) -> Option<Self> {
        let target = Self { cuda: None, precision, frame: pipeline::SMALL };
        (!target.subjects(Topic::Mix).is_empty()).then_some(target)
    }

    /// A GPU or the interpreter, with each kernel variant. It fails if the device lacks the precision.
    pub fn gpu(device: Arc<dyn Device>, precision: Precision) -> Result<Self> {
        let frame = pipeline::frame_for(device.gpu());
        Ok(Self { cuda: Some(Cuda::new(device, precision)?), precision, frame })
    }

    /// Its precision.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Whether it has a row. There is no training in f16.
    pub fn has(&self, topic: Topic) -> bool {
        let learns =
            matches!(topic, Topic::ConvGradient | Topic::DeformGradient | Topic::ImplicitGradient | Topic::Learned);
        !learns || self.cuda.as_ref().is_none_or(Cuda::learns)
    }

    /// Runs one row, with `draws` for each kernel variant. A failure gives its report, with the shrunk case.
    pub fn check(&self, topic: Topic, draws: Draws) -> std::result::Result<Outcome, String> {
        if !self.has(topic) {
            return Err(format!("there is no {topic} in {}\n", self.precision));
        }
        let Some(mut cases) = topic.cases() else {
            return if topic == Topic::San { self.check_golden() } else { self.check_pipeline() };
        };
        if let Some(cuda) = self.cuda.clone().filter(|_| topic == Topic::Learned) {
            let suits = move |case: &Case| {
                Variant::all().iter().any(|&variant| cuda.computes(variant, &case.graph.nodes()[0].op))
            };
            cases = cases.prop_filter("for some variant", suits).boxed();
        }
        let op = topic.name().replace('-', "");
        let is_wanted = |variant: &Variant| {
            variant.op().eq_ignore_ascii_case(&op) && self.cuda.as_ref().is_some_and(|cuda| cuda.has(*variant))
        };
        let variants = Variant::all().into_iter().filter(is_wanted);
        let mut groups = Vec::new();
        for (variant, cuda) in variants.filter_map(|variant| Some((variant, self.cuda.clone()?.variant(variant)))) {
            let subjects = self.gpu_subjects(topic, cuda.clone(), &variant.to_string());
            let suits = move |case: &Case| cuda.computes(variant, &case.graph.nodes()[0].op);
            groups.push((subjects, cases.clone().prop_filter("for the variant", suits).boxed()));
        }
        if groups.is_empty() {
            groups.push((self.subjects(topic), cases));
        }
        groups.into_iter().zip(0..).try_fold(Outcome::default(), |outcome, ((subjects, cases), index)| {
            // Variants that suit the same cases would otherwise all draw the same ones.
            let worst = Draws { seed: draws.seed.wrapping_add(index << 32), ..draws }.measure(&subjects, cases)?;
            Ok(Outcome { cases: outcome.cases.saturating_add(draws.count), worst: outcome.worst.max(worst) })
        })
    }

    fn subjects(&self, topic: Topic) -> Vec<Subject> {
        match (&self.cuda, topic) {
            (Some(cuda), _) => self.gpu_subjects(topic, cuda.clone(), topic.name()),
            (None, Topic::Conv | Topic::ConvGradient | Topic::Deform | Topic::Transposed | Topic::San) => {
                Subject::cpus_at(self.precision, &Algorithm::ALL)
            }
            (None, _) => Subject::cpus_at(self.precision, &[Algorithm::Direct]),
        }
    }

    /// A lone op's tensors are plain f32, so most ops also run as they do deep in a network.
    fn gpu_subjects(&self, topic: Topic, cuda: Cuda, name: &str) -> Vec<Subject> {
        let (name, stored) = (format!("{name} in {}", self.precision), Rounding::at(self.precision));
        let planar = Subject::new(format!("{name}, planar,"), cuda.clone().all_planar(), stored);
        match topic {
            Topic::Conv | Topic::Transposed => vec![Subject::new(name, cuda, stored), planar],
            Topic::DeformGradient | Topic::ImplicitGradient => vec![planar],
            Topic::Resample | Topic::Map | Topic::Mix | Topic::Excerpt => {
                vec![Subject::new(name, cuda, Rounding::SUMS), planar]
            }
            _ => vec![Subject::new(name, cuda, stored)],
        }
    }

    fn check_pipeline(&self) -> std::result::Result<Outcome, String> {
        self.subjects(Topic::Pipeline).iter().try_fold(Outcome::default(), |outcome, Subject { name, backend, .. }| {
            let Outcome { cases, worst } = pipeline::check(&**backend, self.precision, self.frame)
                .map_err(|cause| format!("{name}: {cause}\n"))?;
            Ok(Outcome { cases, worst: worst.max(outcome.worst) })
        })
    }

    fn check_golden(&self) -> std::result::Result<Outcome, String> {
        let (subjects, tolerance, mut outcome) =
            (self.subjects(Topic::San), forward_tolerance(self.precision), Outcome::default());
        for golden in Golden::load().forward {
            let case = optimised(golden.case());
            for Subject { name, backend, .. } in &subjects {
                let outputs =
                    case.run(&**backend).map_err(|cause| format!("{name} did not run {}: {cause}\n", golden.name))?;
                match relative_error(&outputs[0], &golden.ratio()) {
                    error if error <= tolerance => outcome.worst = outcome.worst.max(error / tolerance),
                    error => {
                        return Err(format!("{name} is off by {error:e} on {}, beyond {tolerance:e}\n", golden.name));
                    }
                }
            }
            outcome.cases += 1;
        }
        Ok(outcome)
    }
}
