"""Asks ptxas what instructions mean and which targets have them.

ptxas works out many instructions whose operands are literals, and its answer can be read from the machine code.
"""

import random
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

INTEGERS = [0, 1, 2, 7, 31, 32, 33, 0x80, 0x7FFF, 0x8000, 0x7FFFFFFF, 0x80000000, -1, -2, -(1 << 63)]
SINGLES = [0, 1, 0x3F000000, 0x3F800000, 0x3FC00000, 0x40200000, 0x477FF000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000]
SAMPLES = 10

# An opcode and the kinds of its operands, the result first: a size in bits, a small number (n), an f32 (f) or a
# predicate (1). Braces list alternatives.
FORMS = """
    {add,sub,min,max,mul.lo,mul.hi}.{u,s}32 32 32 32; {add,sub,min,max,mul.lo}.s64 64 64 64; {min,max}.u64 64 64 64
    {add,min,mul.lo}.{u,s}16 16 16 16; mul.wide.{u,s}16 32 16 16; mul.wide.{u,s}32 64 32 32
    {mad.lo,mad.hi}.s32 32 32 32 32; mad.wide.{u,s}32 64 32 32 64; {abs,neg}.s32 32 32; neg.s64 64 64
    mul24.lo.{u,s}32 32 32 32; {and,or,xor}.b32 32 32 32; not.b64 64 64
    {shl.b,shr.u,shr.s}16 16 16 n; {shl.b,shr.u,shr.s}32 32 32 n; {shl.b,shr.u,shr.s}64 64 64 n
    shf.{l,r}.{wrap,clamp}.b32 32 32 32 n; bfe.{u,s}32 32 32 n n; bfe.{u,s}64 64 64 n n
    bfi.b32 32 32 32 n n; bfi.b64 64 64 64 n n; {popc,clz,brev}.b32 32 32; {popc,clz}.b64 32 64
    bfind{,.shiftamt}.{u,s}32 32 32; prmt.b32 32 32 32 32
    setp.{eq,lt,ge}.{u,s}32 1 32 32; setp.{le,gt}.{u,s}64 1 64 64; setp.{ne,lt}.s16 1 16 16; setp.{lo,hs}.u32 1 32 32
    setp.{eq,ne,lt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}.f32 1 f f; set.lt.{u32,f32}.s32 32 32 32
    cvt.{u,s}64.{u,s}32 64 32; cvt.s32.{u8,s8,s16} 32 32; cvt.{u16,s8}.s32 32 32; cvt.sat.{u8,s16}.s32 32 32
    {add,sub,mul,min,max,min.NaN,max.NaN}{,.ftz}.f32 32 f f; {add,mul}.sat.f32 32 f f; {abs,neg}.f32 32 f
    cvt.{sat,rni,rzi,rmi,rpi}.f32.f32 32 f; cvt.{rni,rzi,rmi,rpi}.{u,s}32.f32 32 f; cvt.rn.f32.{u,s}32 32 32
    cvt.rn.f16x2.f32 32 f f; cvt.rn.f16.f32 16 f; cvt.f32.{f16,bf16} 32 16; cvt.f64.f32 64 f
"""

# Statements that some targets or all refuse.
STATEMENTS = """
    cp.async.{ca,cg}.shared.global [%slot], [%in], {4,16}; cp.async.{commit_group,wait_all}; cp.async.wait_group 1
    {min,max}.NaN.f32 %r0, %t, %t; {add,mul,min,max.NaN}.{f16x2,bf16x2} %r0, %t, %t
    fma.{rn,rn.relu}.{f16x2,bf16x2} %r0, %t, %t, %t; {neg,abs}.{f16x2,bf16x2} %r0, %t
    cvt.{rn,rz,rn.relu}.{f16,bf16}.f32 %h0, %t; cvt.{rn,rn.relu,rm}.{f16x2,bf16x2}.f32 %r0, %t, %t
    cvt.f32.{f16,bf16} %r0, %h0; cvt.rn.{f16,bf16}.s32 %h0, %t; setp.lt.{f16,bf16} %p0, %h0, %h0
    red.global.add.noftz.{f16x2,bf16x2} [%to], %t; tanh.approx.f32 %r0, %t; {fma,mad}.f32 %r0, %t, %t, %t
    ld.global{,.L2::128B,.L2::256B}.u32 %r0, [%in]; ldmatrix.sync.aligned.m8n8.x1.shared.b16 (%r0), [%slot]
    mma.sync.aligned.m16n8k8.{row.col,col.row}.f32.{f16.f16,bf16.bf16}.f32 (C), (%t, %t), (%t), (C)
    mma.sync.aligned.m16n8k16.row.col.f32.{f16.f16,bf16.bf16,f16.bf16}.f32 (C), (C), (%t, %t), (C)
"""


def expand(table: str) -> Iterator[str]:
    """Every item of a table, with each choice of its alternatives."""
    for item in filter(None, map(str.strip, re.split("[;\n]", table))):
        if choice := re.search("{(.*?)}", item):
            for alternative in choice[1].split(","):
                yield from expand(item[: choice.start()] + alternative + item[choice.end() :])
        else:
            yield item


def module(target: int, bodies: list[str]) -> str:
    """A kernel for each body, with the registers of the tests' bench."""
    names = ".reg .pred %p0; .reg .b16 %h<8>; .reg .b32 %r<8>, %t, %slot; .reg .b64 %d<8>, %in, %to;"
    entries = (f".entry k{i}(.param .u64 p) {{ {names} ld.param.u64 %to, [p]; {b} }}" for i, b in enumerate(bodies))
    return "\n".join([".version 8.0", f".target sm_{target}", ".address_size 64", *entries])


def assemble(tools: Path, scratch: Path, target: int, bodies: list[str]) -> bool:
    """Writes `scratch/out.cubin`, and says whether ptxas took the kernels."""
    (scratch / "in.ptx").write_text(module(target, bodies))
    command = [str(tools / "ptxas"), f"-arch=sm_{target}", "in.ptx", "-o", "out.cubin"]
    return subprocess.run(command, cwd=scratch, capture_output=True, check=False).returncode == 0


def targets(tools: Path, scratch: Path) -> Iterator[str]:
    """Each statement, after the first of three targets that has it."""
    for item in expand(STATEMENTS):
        statement = item.replace("(C)", "(%r0, %r1, %r2, %r3)").replace("(", "{").replace(")", "}") + ";"
        having = (str(target) for target in (75, 80, 90) if assemble(tools, scratch, target, [statement]))
        yield f"{next(having, 'none')} {statement}"


def operand(kind: str, source: random.Random) -> int:
    """An edge case or a random value."""
    if kind == "n":
        return source.choice([source.randrange(16), source.randrange(40), source.randrange(70)])
    if kind == "f":
        magnitude = source.choice([*SINGLES, *(source.randrange(0x3E << 24, 0x50 << 24) for _ in range(4))])
        return source.getrandbits(1) << 31 | magnitude
    return source.choice([source.choice(INTEGERS), source.getrandbits(64)]) % (1 << int(kind))


def body(opcode: str, sizes: list[int], values: list[int]) -> str:
    """Runs an instruction on some values, and stores its result."""
    names = [{1: "%p", 16: "%h", 32: "%r", 64: "%d"}[size] + str(index) for index, size in enumerate(sizes)]
    moves = [f"mov.b{size} {name}, {value:#x};" for size, name, value in zip(sizes[1:], names[1:], values, strict=True)]
    store = f"st.global.b{sizes[0]} [%to], {names[0]};"
    if sizes[0] == 1:
        store = "selp.b32 %r0, 1, 0, %p0; st.global.b32 [%to], %r0;"
    return " ".join([*moves, f"{opcode} {', '.join(names)};", store])


def stored(code: str) -> int | None:
    """What some machine code stores, if it only moves literals about."""
    known = {"RZ": 0}
    for instruction in re.findall(r"\*/\s+(.*?) ?;", code):
        if move := re.fullmatch(r"(?:U?MOV|IMAD(?:\.MOV)?\.U32) (\w+), (?:RZ, RZ, )?(-?0x\w+|U?R\w+)", instruction):
            if "x" not in move[2] and move[2] not in known:
                return None
            known[move[1]] = int(move[2], 16) % (1 << 32) if "x" in move[2] else known[move[2]]
        elif store := re.fullmatch(r"STG\.E(\.64|\.U16)? \[.*\], R(\w+)", instruction):
            low = known.get(f"R{store[2]}")
            high = known.get(f"R{int(store[2]) + 1}") if store[1] == ".64" and store[2] != "Z" else 0
            return None if low is None or high is None else high << 32 | low
        elif "c[0x0]" not in instruction:
            return None
    return None


def folded(tools: Path, scratch: Path) -> Iterator[str]:
    """For each form that ptxas works out: its opcode, its operands' sizes, and samples with the result first."""
    for form in expand(FORMS):
        opcode, *kinds = form.split()
        sizes, source = [int(kind) if kind.isdigit() else 32 for kind in kinds], random.Random(form)
        samples = [[operand(kind, source) for kind in kinds[1:]] for _ in range(2 * SAMPLES)]
        if not assemble(tools, scratch, 86, [body(opcode, sizes, values) for values in samples]):
            raise RuntimeError(f"ptxas refuses {form}")
        listing = subprocess.check_output([tools / "nvdisasm", "-c", scratch / "out.cubin"], text=True)
        results = {int(index): stored(code) for index, code in re.findall(r"(?s)\n\.text\.k(\d+):(.*?)EXIT", listing)}
        rows = [[result % (1 << sizes[0]), *samples[i]] for i, result in sorted(results.items()) if result is not None]
        if rows:
            text = (",".join(f"{value:x}" for value in row) for row in rows[:SAMPLES])
            yield " ".join([opcode, ",".join(map(str, sizes)), *text])
