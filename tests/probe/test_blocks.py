"""Kinds of instruction and of block, on small pieces of code that GNU as assembles."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("iced_x86", reason="instructions are read only on x86-64")

from aadhpc.probe.blocks import counts_at, kinds_of
from aadhpc.probe.counters import CRYPTOGRAPHIC, INSTRUCTION_KINDS, INSTRUCTIONS_A_SAMPLE, SAMPLE_KINDS, unpack
from aadhpc.probe.decoding import LONGEST_PATH, path_from
from aadhpc.testbed.servers.launch import require_programs
from tests.probe.support import on_x86

pytestmark = on_x86


@pytest.fixture
def assembled(tmp_path):
    require_programs(["as", "objcopy"], "binutils")

    def assemble(text):
        source = f".intel_syntax noprefix\n{text}\n"
        subprocess.run(["as", "--64", "-o", "code.o"], input=source, text=True, cwd=tmp_path, check=True)
        subprocess.run(["objcopy", "-O", "binary", "-j", ".text", "code.o", "code"], cwd=tmp_path, check=True)
        return (tmp_path / "code").read_bytes()

    return assemble


def counted(code, offset=0):
    """The kinds of sample, and the instructions of each kind."""
    counts = unpack(counts_at(code, offset))
    samples = dict(zip(SAMPLE_KINDS, counts, strict=False))
    instructions = dict(zip(INSTRUCTION_KINDS, counts[len(SAMPLE_KINDS) :], strict=True))
    return samples, {kind: count for kind, count in instructions.items() if count}


@pytest.mark.parametrize(
    ("kind", "instructions"),
    {
        "crypto": "aesenc xmm0, xmm1; vaesenclast ymm0, ymm1, ymm2; sha256rnds2 xmm1, xmm2; sha1msg1 xmm1, xmm2",
        "rotate": "rol eax, 7; ror rax, cl; rorx rax, rbx, 14; vprold zmm0, zmm1, 7; shld eax, eax, 5",
        "xor": "xor eax, ebx; xor eax, 5; pxor xmm0, xmm1; vpxor ymm0, ymm0, ymm1; vpternlogd zmm0, zmm1, zmm2, 0x96",
        "shift": "shl eax, 3; sar rax, cl; shrx eax, ebx, ecx; vpsrlq ymm0, ymm1, 9",
        "logic": "and eax, ebx; or eax, 1; not rax; andn eax, ebx, ecx; vpor ymm0, ymm1, ymm2",
        "add": "add eax, ebx; sub rax, 1; lea rax, [rbx+rcx*4]; vpaddd ymm0, ymm1, ymm2",
        "multiply": "imul eax, ebx; mulx rax, rbx, rcx; adc rax, rbx; div rcx; vpmuludq ymm0, ymm1, ymm2",
        "float": "addsd xmm0, xmm1; vfmadd231pd ymm0, ymm1, ymm2; sqrtss xmm0, xmm1; cvtsi2sd xmm0, rax; fsin",
        "branch": "jne 1f; 1: call rax; jmp 2f; 2: ret",
        "compare": "cmp eax, ebx; test al, al; cmove eax, ebx; vpcmpeqb ymm0, ymm1, ymm2",
        "shuffle": "pshufb xmm0, xmm1; bswap eax; vpermq ymm0, ymm1, 27; punpckldq xmm0, xmm1",
    }.items(),
)
def test_kinds_of_instruction(assembled, kind, instructions):
    """Moves count for nothing, so they do not dilute the rest."""
    assert counted(assembled(f"mov rax, rbx; push rax; nop; {instructions}"))[1] == {kind: INSTRUCTIONS_A_SAMPLE}


def test_a_load_is_a_lookup_only_with_an_index(assembled):
    assert "lookup" in counted(assembled("mov eax, [rsi+rcx*4]; inc ecx"))[1]
    assert "lookup" not in counted(assembled("mov eax, [rsi+4]; inc ecx"))[1]


def test_an_xor_that_clears_a_register_is_no_xor(assembled):
    code = assembled("xor eax, eax; pxor xmm1, xmm1; vpxor ymm0, ymm2, ymm2; xorps xmm3, xmm3; inc ebx")
    samples, instructions = counted(code)
    assert instructions == {"add": INSTRUCTIONS_A_SAMPLE}
    assert not samples["mixing"]


@pytest.mark.parametrize(
    ("text", "rotations"),
    [
        ("rol eax, 7; ror rbx, 14", {(32, 7), (64, 50)}),
        ("vpslld ymm1, ymm0, 7; vpsrld ymm0, ymm0, 25; vpor ymm0, ymm0, ymm1", {(32, 7)}),
        ("vpsrlq ymm1, ymm0, 14; vpsllq ymm0, ymm0, 50; vpor ymm0, ymm0, ymm1", {(64, 50)}),
        ("vpslld ymm1, ymm0, 7; vpsrld ymm0, ymm0, 24", set()),
    ],
)
def test_two_shifts_that_make_a_whole_word_are_a_rotation(assembled, text, rotations):
    assert path_from(assembled(text), 0).rotations == rotations


def test_a_short_loop_is_read_whole_from_anywhere_in_it_and_nothing_after_it(assembled):
    body = ["rol eax, 5", "xor eax, ebx", "add ebx, eax", "dec ecx"]
    code = assembled(f"1: {'; '.join(body)}; jnz 1b; {'mulsd xmm0, xmm1; ' * 9} ret")
    for place in range(len(body) + 1):
        path = path_from(code, len(assembled("; ".join(body[:place]))))
        assert (sorted(path.letters), path.is_loop) == (sorted("RXAAb"), True)


def test_a_path_follows_jumps_passes_calls_and_ends_at_a_return(assembled):
    code = assembled("call 2f; jmp 1f; addsd xmm0, xmm1; 1: rol eax, 1; ret; 2: mulsd xmm0, xmm1")
    assert path_from(code, 0).letters == "cjRe"
    assert len(path_from(assembled("inc eax; " * 300), 0).letters) == LONGEST_PATH


def arx(*turns):
    return "".join(f"add eax, ebx; xor edx, eax; rol edx, {turn}; " for turn in turns)


def vector_arx(*turns):
    round_ = "vpaddd ymm0, ymm0, ymm1; vpxor ymm2, ymm2, ymm0; vpslld ymm3, ymm2, {}; vpsrld ymm2, ymm2, {}; "
    return "".join(round_.format(turn, 32 - turn) + "vpor ymm2, ymm2, ymm3; " for turn in turns)


MD5_STEP = "xor esi, edx; and esi, ebx; xor esi, edx; lea eax, [rax+r10+0x242070db]; add eax, esi; rol eax, 7; "
BLOWFISH_ROUND = (
    "movzx ecx, al; mov edx, [rdi+rcx*4]; shr eax, 8; movzx ecx, al; add edx, [rsi+rcx*4]; xor edx, [r8+rbx*4]; "
    "xor eax, edx; "
)
KECCAK_STEP = "xor rax, rbx; xor rcx, rdx; rol rax, {}; andn r8, rax, rcx; xor r8, rsi; "
LIMB = "mulx r8, r9, [rsi]; adcx r10, r9; adox r11, r8; "
RC4_BYTE = (
    "inc al; movzx ecx, byte ptr [rdi+rax]; add bl, cl; movzx edx, byte ptr [rdi+rbx]; mov [rdi+rax], dl; "
    "mov [rdi+rbx], cl; add cl, dl; "
)
SEARCHES = {
    "AES's instructions": ("aes", "aesenc xmm0, xmm1; " * 4),
    "SHA's instructions": ("digest", "sha256rnds2 xmm1, xmm2; paddd xmm0, xmm3; " * 3),
    "MD5": ("digest", MD5_STEP * 6),
    "Salsa20": ("arx", arx(7, 9, 13, 18) * 2),
    "Salsa20 under AVX2": ("arx", vector_arx(7, 9, 13, 18) * 2),
    "Keccak": ("sponge", "".join(map(KECCAK_STEP.format, (1, 44, 43, 21, 14)))),
    "Blowfish": ("tables", BLOWFISH_ROUND * 4),
    "bit-sliced DES": ("bitsliced", "pxor xmm0, xmm1; pand xmm1, xmm2; pxor xmm2, xmm0; por xmm3, xmm1; " * 8),
    "RandomX": ("jumbled", "ror rax, 13; ldmxcsr [rsp]; mulpd xmm4, xmm8; imul r8, r9; xor r8, r10; "),
    "an elliptic curve": ("field", LIMB * 12),
    "RC4": ("swapping", RC4_BYTE * 2),
}
LOOK_ALIKES = {
    "ChaCha": ("generator", arx(16, 12, 8, 7) * 2),
    "ChaCha under AVX2": ("generator", vector_arx(16, 12, 8, 7) * 2),
    "Threefry": ("generator", arx(13, 15, 26, 6) * 2),
    "MurmurHash": ("multiplying", "imul eax, ecx; rol eax, 15; xor ebx, eax; rol ebx, 13; xor ebx, edx; " * 2),
    "xorshift": (
        "simple",
        "".join(f"mov ebx, eax; {one}; xor eax, ebx; " for one in ("shl ebx, 13", "shr ebx, 17") * 2),
    ),
    "big numbers": ("limbs", f"1: {LIMB * 2} dec rcx; jnz 1b; "),
    "a matrix product": ("float", "1: vfmadd231pd ymm0, ymm1, [rsi]; vmulpd ymm2, ymm1, ymm1; dec rcx; jnz 1b; "),
    "an interpreter": ("branchy", "cmp eax, 1; je 1f; test rbx, rbx; jne 1f; add rax, 8; call rdx; 1: "),
    "a copy": ("loop", "1: mov rax, [rsi]; mov [rdi], rax; add rsi, 8; add rdi, 8; dec rcx; jnz 1b; "),
}


@pytest.mark.parametrize(("kind", "text"), SEARCHES.values(), ids=SEARCHES)
def test_code_that_is_built_as_a_hash_or_a_cipher_is_cryptographic(assembled, kind, text):
    kinds = kinds_of(path_from(assembled(text + "ret"), 0))
    assert kinds & {*CRYPTOGRAPHIC, "cryptographic"} == {kind, "cryptographic"}


@pytest.mark.parametrize(("kind", "text"), LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_other_code_is_not(assembled, kind, text):
    kinds = kinds_of(path_from(assembled(text + "ret"), 0))
    assert kind in kinds
    assert "cryptographic" not in kinds


@given(st.binary(min_size=1, max_size=400), st.data())
def test_any_bytes_give_one_sample(code, data):
    samples, instructions = counted(code, data.draw(st.integers(0, len(code) - 1)))
    assert samples["decoded"] == 1
    assert set(samples.values()) <= {0, 1}
    assert all(count <= INSTRUCTIONS_A_SAMPLE for count in instructions.values())
