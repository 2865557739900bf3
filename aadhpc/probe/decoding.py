"""The instructions that a core is about to run, as a string with a letter for the kind of each. x86-64 only."""

import re
from functools import cache
from typing import Any, NamedTuple

from iced_x86 import Code, Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register

LONGEST_PATH = 128

# An instruction has the letter of the first pattern that matches its mnemonic, with or without the V of AVX.
_LETTERS = {
    "H": r"SHA\d.*|SM3.*",
    "E": r"AES.*|SM4.*",
    "Z": r"LDMXCSR",
    "R": r"P?RO[LR][XVDQ]*|P?SH[LR]DV?[WDQ]?",
    "X": r"P?XOR[DQ]?|XORP[SD]|PTERNLOG[DQ]",
    "S": r"S[AH][LR]X?|PS[LR][LA]V?[WDQ]",
    "N": r"P?ANDN?[DQ]?|ANDN?P[SD]|NOT|BEXTR|BZHI",
    "O": r"P?OR[DQ]?|ORP[SD]",
    "W": r"ADC|SBB|AD[CO]X|MULX?|PMADD52.*",
    "M": r"IMUL|I?DIV|PMUL.*|PMADD.*|PDP.*",
    "A": r"ADD|SUB|LEA|INC|DEC|NEG|P(ADD|SUB)[BWDQ]",
    "P": r"POPCNT.?|[TL]ZCNT|BS[FR]|BLS.*|BT[SRC]?|PEXT|PDEP|PCLMUL.*|CRC32|GF2P8.*",
    "F": r"(ADD|SUB|MUL|DIV|SQRT|MIN|MAX|ROUND|RCP|RSQRT|HADD|ADDSUB|U?COMI|CMP|DP|RNDSCALE)\d*[SP][SDH]|CVT.*|F.*",
    "C": r"CMP.*|TEST.*|SET.*|CMOV.*|PCMP.*|PM(IN|AX).*|PTEST.*|P?MOVMSK.*|P(ADD|SUB)U?S[BW]|PAVG.*|PSAD.*|PABS.*",
    "U": r"PSHUF.*|SHUF.*|P?UNPCK.*|PERM.*|P?ALIGN.*|P?BLEND.*|BSWAP|MOVBE|PS[LR]LDQ|PACK.*|P?(INSR|EXTR|INSERT).*",
    "": r"NOP|ENDBR64|ZEROUPPER|PREFETCH.*",
    "q": r"PUSH|POP|LEAVE",
    "y": r"MOVZX",
    "m": r".*",
}
_PATTERNS = [(letter, re.compile(f"V?(?:{pattern})")) for letter, pattern in _LETTERS.items()]
_MNEMONICS = {number: name for name, number in vars(Mnemonic).items() if name.isupper()}
_CODES = {number: name for name, number in vars(Code).items() if name.isupper()}
_LOOKED_INTO = frozenset("XAmy")
_FLOW = {
    FlowControl.CONDITIONAL_BRANCH: "b",
    FlowControl.UNCONDITIONAL_BRANCH: "j",
    FlowControl.CALL: "c",
    FlowControl.INDIRECT_CALL: "c",
}


_STACK = (Register.RSP, Register.RBP)
_WORD = 1 << 32
# A round constant is nothing like a count, an offset or a mask.
_CONSTANTS = range(1 << 24, _WORD - (1 << 24))


class Path(NamedTuple):
    """`rotations` has the width of the word, and how far it is turned to the left, for each rotation by a constant."""

    letters: str
    is_loop: bool
    rotations: frozenset[tuple[int, int]]


class _Operation(NamedTuple):
    """A shift or a rotation has the `width` of its words, and goes to the left or not."""

    letter: str
    width: int = 0
    is_left: bool = False


@cache
def _operation(code: Any) -> _Operation:
    example = Instruction()
    example.code = code
    if example.flow_control != FlowControl.NEXT:
        return _Operation(_FLOW.get(example.flow_control, "e"))
    name = _MNEMONICS[example.mnemonic]
    letter = next(letter for letter, pattern in _PATTERNS if pattern.fullmatch(name))
    if letter not in ("R", "S"):
        return _Operation(letter)
    is_packed = name.lstrip("V").startswith("P")
    is_wide = name.endswith("Q") if is_packed else "RM64" in _CODES[code]
    return _Operation(letter, 64 if is_wide else 32, bool(re.search("ROL|S[HLA]L", name)))


def path_from(code: bytes, offset: int) -> Path:
    """It follows jumps and backward branches, passes over calls, and ends at a return or where it has been before.

    An xor that only clears a register is a move. After an instruction's letter, `t` says that it looks up a table,
    `s` that it stores outside the stack, and `k` that it adds a large constant.
    """
    letters: list[str] = []
    rotations, shifts, visited, is_loop = set(), set(), set(), False
    decoder = Decoder(64, code)
    decoder.position = decoder.ip = offset
    for instruction in decoder:
        if is_loop := (address := instruction.ip) in visited:
            break
        visited.add(address)
        letter, width, is_left = _operation(instruction.code)
        if letter in _LOOKED_INTO:
            letter = _with_operands(letter, instruction)
        elif width and instruction.op_kind(instruction.op_count - 1) == OpKind.IMMEDIATE8:
            left = (instruction.immediate8 if is_left else -instruction.immediate8) % width
            if letter == "R":
                rotations.add((width, left))
            else:
                shifts.add((width, left, is_left))
        letters.append(letter)
        if letter == "e" or len(visited) == LONGEST_PATH:
            break
        if letter == "j" or (letter == "b" and instruction.near_branch_target <= address):
            if (target := instruction.near_branch_target) >= len(code):
                break
            decoder.position = decoder.ip = target
    # Without an instruction for it, a rotation is a shift each way.
    rotations |= {(width, left) for width, left, is_left in shifts if is_left and (width, left, False) in shifts}
    return Path("".join(letters), is_loop, frozenset(rotations))


def _with_operands(letter: str, instruction: Instruction) -> str:
    if not (count := instruction.op_count):
        return letter
    last = instruction.op_kind(count - 1)
    if instruction.op0_kind == OpKind.MEMORY and instruction.memory_base not in _STACK:
        return letter + "s"
    if last == OpKind.MEMORY:
        if instruction.mnemonic != Mnemonic.LEA:
            return letter + "t" if instruction.memory_index else letter
        is_constant = instruction.memory_displacement % _WORD in _CONSTANTS and not instruction.is_ip_rel_memory_operand
        return "Ak" if is_constant else "A"
    if letter == "X" and last == OpKind.REGISTER:
        return "m" if instruction.op_register(count - 1) == instruction.op_register(count - 2) else "X"
    if letter == "A" and last in (OpKind.IMMEDIATE32, OpKind.IMMEDIATE32TO64):
        return "Ak" if instruction.immediate32 in _CONSTANTS else "A"
    return letter
