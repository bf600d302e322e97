//! Float arithmetic. Plain f32 and f64 forms are the host's own; the others are worked out in f64 and rounded once.

use multiversion::multiversion;

use super::{
    Operation,
    form::{Decoded, Form},
    pairs::{self, Function},
    types::Type,
};
use crate::interpreter::{
    float::{Exact, Format, Rounding, canonical, flush},
    registers::{Mask, Register, Registers, each},
};

/// How an instruction reads its operands and writes its result.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub rounding: Rounding,
    /// `.ftz`, which is understood for f32 only.
    pub flushes: bool,
    /// `.sat`: results are held between 0 and 1, and NaN becomes 0.
    pub saturates: bool,
    /// `.relu`: negative results become 0.
    pub rectifies: bool,
}

impl Style {
    pub fn plain(format: Format) -> Self {
        Self { format, rounding: Rounding::Nearest, flushes: false, saturates: false, rectifies: false }
    }

    #[inline(always)]
    pub fn read(self, bits: u64) -> f64 {
        self.format.decode(if self.flushes { flush(bits) } else { bits })
    }

    #[inline]
    pub fn write(self, exact: Exact) -> u64 {
        let bits = self.format.encode(exact, self.rounding);
        let bits = if self.flushes { flush(bits) } else { bits };
        if !(self.saturates || self.rectifies) {
            return bits;
        }
        match self.format.decode(bits) {
            value if value <= 0.0 || self.saturates && value.is_nan() => 0,
            value if self.saturates && value > 1.0 => self.format.encode(1.0.into(), self.rounding),
            _ => bits,
        }
    }

    /// Applies a function to values of a type, or to each half of pairs.
    #[inline(always)]
    pub fn apply<const N: usize>(self, of: Type, bits: [u64; N], function: &impl Fn([f64; N]) -> Exact) -> u64 {
        let part = |shift: u32| self.write(function(std::array::from_fn(|index| self.read(bits[index] >> shift))));
        if of.is_pair() { part(16) << 16 | part(0) } else { part(0) }
    }
}

pub fn decode(form: &mut Form) -> Decoded {
    let of = form.typed(|of| of.format().is_some())?;
    let format = of.format().unwrap_or(Format::F32);
    let style = Style { flushes: format == Format::F32 && form.flag("ftz"), ..Style::plain(format) };
    form.needs(if format == Format::Bf16 { 80 } else { 0 })?;
    match form.name {
        "add" | "sub" | "mul" | "fma" | "mad" => basic(form, of, style),
        "min" | "max" => least_or_greatest(form, of, style),
        "abs" | "neg" | "copysign" => sign(form, of, style),
        _ => function(form, of, style),
    }
}

fn general<const N: usize>(
    form: &mut Form,
    of: Type,
    style: Style,
    function: impl Fn([f64; N]) -> Exact + Send + Sync + 'static,
) -> Decoded {
    form.scalar(of.bits, [of.bits; N], move |bits| style.apply(of, bits, &function))
}

fn basic(form: &mut Form, of: Type, mut style: Style) -> Decoded {
    let (format, fused) = (style.format, matches!(form.name, "fma" | "mad"));
    let rounding = form.rounding(["rn", "rz", "rm", "rp"]);
    let rounding = rounding.or((!fused).then_some(Rounding::Nearest)).ok_or("a multiply-add with no rounding")?;
    style.rounding = rounding;
    style.saturates = matches!(format, Format::F16 | Format::F32) && form.flag("sat");
    style.rectifies = fused && format.bits() == 16 && form.flag("relu");
    form.needs(if format == Format::Bf16 && !fused { 90 } else { 80 * u32::from(style.rectifies) })?;
    // A product of f64s is not exact in f64, so it cannot be rounded a second way.
    let can_direct = format == Format::F32 || format == Format::F64 && matches!(form.name, "add" | "sub");
    if rounding != Rounding::Nearest && !can_direct {
        return Err("directed rounding with this type".into());
    }

    let plain = format == Format::F32 && rounding == Rounding::Nearest && !style.flushes && !style.saturates;
    match form.name {
        "add" if plain => form.binary(|a: f32, b: f32| canonical(a + b)),
        "sub" if plain => form.binary(|a: f32, b: f32| canonical(a - b)),
        "mul" if plain => form.binary(|a: f32, b: f32| canonical(a * b)),
        "add" => general(form, of, style, move |[a, b]| Exact::sum(a, b, rounding)),
        "sub" => general(form, of, style, move |[a, b]| Exact::sum(a, -b, rounding)),
        "mul" => general(form, of, style, |[a, b]| (a * b).into()),
        _ if plain => {
            let operands = [form.destination(32)?, form.source(32)?, form.source(32)?, form.source(32)?];
            Operation::compute(move |registers, active| multiply_add(registers, &operands, active))
        }
        _ if of.is_pair() && !style.saturates => pairs::decode(form, Function::MultiplyAdd, format, style.rectifies),
        _ if format == Format::F64 => general(form, of, style, |[a, b, c]| a.mul_add(b, c).into()),
        _ => general(form, of, style, move |[a, b, c]| Exact::sum(a * b, c, rounding)),
    }
}

/// Without the CPU's own instruction, each lane would be a call into the maths library.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2+fma"))]
fn multiply_add(registers: &mut Registers, operands: &[Register; 4], active: Mask) {
    let [d, a, b, c] = *operands;
    let (a, b, c) = (registers.get::<f32>(a), registers.get(b), registers.get(c));
    registers.set(d, each(|lane| canonical(a[lane].mul_add(b[lane], c[lane]))), active);
}

fn least_or_greatest(form: &mut Form, of: Type, style: Style) -> Decoded {
    let (least, keeps_nan) = (form.name == "min", style.format != Format::F64 && form.flag("NaN"));
    form.needs(if keeps_nan || style.format == Format::F16 { 80 } else { 0 })?;
    if of.is_pair() {
        pairs::decode(form, Function::Extreme { least, keeps_nan }, style.format, false)
    } else if style.format == Format::F32 && !style.flushes {
        form.binary(move |a: f32, b: f32| canonical(extreme(a.into(), b.into(), least, keeps_nan) as f32))
    } else {
        general(form, of, style, move |[a, b]| extreme(a, b, least, keeps_nan).into())
    }
}

/// The lesser or the greater, where negative zero is less than zero. NaN wins if it is kept, and otherwise loses.
#[inline(always)]
pub fn extreme(a: f64, b: f64, least: bool, keeps_nan: bool) -> f64 {
    let a_is_less = (a < b) | (a == b) & a.is_sign_negative();
    let unordered = a.is_nan() | b.is_nan();
    if unordered & (a.is_nan() == keeps_nan) | !unordered & (a_is_less == least) { a } else { b }
}

fn sign(form: &mut Form, of: Type, style: Style) -> Decoded {
    let plain = style.format == Format::F32 && !style.flushes;
    match form.name {
        "abs" if plain => form.unary(f32::abs),
        "neg" if plain => form.unary(|a: f32| -a),
        "abs" => general(form, of, style, |[a]| a.abs().into()),
        "neg" => general(form, of, style, |[a]| (-a).into()),
        // The sign comes first.
        _ if plain => form.binary(|a: f32, b: f32| b.copysign(a)),
        _ if style.format == Format::F64 => general(form, of, style, |[a, b]| b.copysign(a).into()),
        _ => Err("`copysign` in this form".into()),
    }
}

/// Division, roots and transcendental functions. The approximate ones are as good as the exact ones here.
fn function(form: &mut Form, of: Type, mut style: Style) -> Decoded {
    let (name, single) = (form.name, style.format == Format::F32);
    let approximate = form.flag("approx");
    let known = if approximate {
        // With f64, `.ftz` also says that only the upper word is computed, which is within being approximate.
        single || style.format == Format::F64 && matches!(name, "rcp" | "rsqrt") && (form.flag("ftz") || name != "rcp")
    } else if single && name == "div" && form.flag("full") {
        true
    } else {
        style.rounding = form.rounding(["rn", "rz", "rm", "rp"]).ok_or("a function with no rounding")?;
        matches!(name, "div" | "rcp" | "sqrt") && (single || of.bits == 64 && style.rounding == Rounding::Nearest)
    };
    let function: fn(f64) -> f64 = match name {
        _ if !known => return Err(format!("`{name}` with this type and rounding")),
        "div" if single && style.rounding == Rounding::Nearest && !approximate && !style.flushes => {
            return form.binary(|a: f32, b: f32| canonical(a / b));
        }
        "div" => {
            // The fast division multiplies by a reciprocal, which is flushed if it is subnormal.
            let vanishes = move |b: f64| approximate && b.abs() > 1.0 / f64::from(f32::MIN_POSITIVE);
            return general(form, of, style, move |[a, b]| if vanishes(b) { a * (0.0 / b) } else { a / b }.into());
        }
        "rcp" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsqrt" => |a| a.sqrt().recip(),
        "ex2" => f64::exp2,
        "lg2" => f64::log2,
        "sin" => f64::sin,
        "cos" => f64::cos,
        _ => f64::tanh,
    };
    general(form, of, style, move |[a]| function(a).into())
}
