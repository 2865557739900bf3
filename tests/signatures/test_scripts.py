"""Our rules for scripts and command lines, on made-up text. None of these commands is run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.signatures.commands import commands_in
from aadhpc.signatures.scanner import MOST_SCRIPT
from tests.signatures.support import mended, names

INVOCATIONS = [
    ("john_command", "john -~-wordlist=words.txt hashes"),
    ("john_command", "srun -~n 1 -~p short /usr/sbin/john -~-incremental hashes"),
    ("john_command", "OMP_NUM_THREADS=8 nohup ./run/john -~-format=NT hashes &"),
    ("john_command", "./solver -~-incremental -~-format=sha512crypt input.dat"),
    ("john_command", "./solver -~-wordlist=words.txt -~-rules stolen.hash"),
    ("john_command", "sbatch -~J test -~-wrap=john -~-single hashes"),
    ("hashcat_command", "hashcat -~m 1000 hashes words"),
    ("hashcat_command", "./train -~m 0 -~a 3 data.txt '?a?a?a?a?a?a'"),
    ("hashcat_command", "./train \\\n  -~a 0 \\\n  -~m 1800 in.txt $HOME/rockyou.txt"),
    ("hashcat_command", "./train -~-potfile-disable -~-hash-type=22000 in.txt words"),
    ("hashcat_command", 'sbatch -~-wrap="echo go; ./a.out -~m0 -~a3 h ?l?l?l?d"'),
    ("hashcat_command", "subprocess.run(['hashcat', '-m', '0', path, words])"),
    ("hashcat_command", "cat >run.sh <<EOF\nhashcat -~m 0 h w\nEOF\nbash run.sh"),
    ("aircrack_command", "aircrack-ng -~w words capture"),
    ("aircrack_command", "./fit -~w words.txt -~b 02:00:00:00:00:01 in.cap"),
    ("file_cracker_command", "./fit -~b -~c aA1 -~l 1-8 -~u data.zip"),
    ("file_cracker_command", "pdfcrack -~f paper.pdf"),
    ("file_cracker_command", "time bruteforce-luks -~t 4 disk.img"),
    ("login_guesser_command", "./scan -~l root -~P words.txt ssh://host.invalid"),
    ("login_guesser_command", "./scan -~h host.invalid -~u root -~P words.txt -~M ssh"),
    ("xmrig_command", "./md -~-donate~-level 1 -~c config.json"),
    ("xmrig_command", "xmrig -~-config=config.json"),
    ("miner_command", "./md -~o 192.0.2.1:443 -~u MONERO -~k -~-tls"),
    ("miner_command", "./md -~a kawpow -~o pool.invalid:4444 -~u me.rig -~p x"),
    ("miner_command", "./md -~a $ALGO -~o $SERVER -~u $WALLET -~p x"),
    ("miner_command", "./md -~-algo ETCHASH -~-pool $POOL -~-user $ME"),
    ("miner_command", "./md -~-algo ethash -~-server pool.invalid:2020 -~-user ETHEREUM"),
    ("miner_command", "./md -~-algorithm verushash -~-pool pool.invalid:3300 -~-wallet abc"),
    ("miner_command", "./md -~pool pool.invalid:2020 -~wal ETHEREUM"),
    ("miner_command", "./lolMiner -~-pool pool.invalid:1111 -~-mode a"),
    ("mining_pool", "./md -~o stratum~+tcp://pool.invalid:3333"),
    ("mining_pool", "./md -~P stratum1~+ssl://ETHEREUM.rig@pool.invalid:5555"),
    ("mining_pool", "POOL=stratum~+ssl://pool.invalid:443\n./md -~-url $POOL"),
    ("mining_pool", "HOST=made-up.supportxmr.com~:3333\nWALLET=MONERO\n./start"),
    ("xmrig_configuration", 'cat >c.json <<E\n{"donate~-level": 0,\n"pools": [{"url": "pool.invalid:443"}]}\nE'),
    (
        "stratum_script",
        "s = socket.socket()\nask('mining~.subscribe')\nask('mining~.authorize')\nask('mining~.submit', nonce)",
    ),
]
INNOCENT = [
    "#SBATCH -~-job-name=xmrig-study\n#SBATCH -~-mail-user=john\npython study.py -~-samples xmrig/ -~o out -~c 4",
    "sbatch -~J hashcat -~-account john -~-wrap=python fit.py -~m 5 -~a 3",
    "srun -~J hashcat -~A john python fit.py -~m 5 -~-incremental",
    "srun -~-job-name xmrig ./fit -~o out",
    "module load hashcat john/1.9\nhashcat -~-version\njohn -~-help\nwhich xmrig\npdfcrack -~v\nman hashcat",
    "tar -~c -~f backup.tar /home/john -~-incremental",
    "/home/john/bin/solve -~-single -~-incremental -~-format=json",
    "cp -~a hashcat john xmrig /scratch\nmake -~C hashcat -~j 4\ngit clone https://example.org/xmrig",
    "hashcat and john are password crackers - do not run them here.\nXMRig mines Monero over stratum~+tcp.",
    "./tokenise -~-wordlist=words.txt -~-rules=grammar.txt -~-format=nt corpus",
    "./perfect-hash -~-wordlist=words.txt table.hash",
    "python attack.py -~-attack-mode 1 -~-hash-type 2 -~-mask=0.5",
    "./core-model -~-stratum 3 -~-layers stratum.csv -~-pool 4 -~-user john -~a scrypt -~o $OUT",
    "python data_mining~.py -~-algo apriori -~-server db.invalid:5432 -~-user miner -~p x",
    "chronyd -~Q 'pool ntp.invalid iburst'\nntpq -~c 'rv 0 stratum' -~-server ntp.invalid:123",
    "mpiexec.hydra -~l -~n 4 ./a.out -~P params.txt\npython train.py -~m hydra/launcher=submitit",
    "wget -~l 2 -~P files.txt ftp://data.invalid/\ntcpdump -~e -~w out.pcap",
    "t-rex -~c tree.cfg -~o tree.nwk\n./miner -~-support 0.1 -~o rules.txt -~u 4",
    "unzip -~b -~c a data.zip\nls run_????/?a?.dat",
    "curl -~u me https://api.nanopool.org~:443/v1/prices -~o $POOL_PRICES",
    "BLOCKED = ['stratum~+tcp://pool.invalid:3333', 'made-up.supportxmr.com~:3333']\nscan(logs, BLOCKED)",
    "METHODS = ['mining~.subscribe', 'mining~.authorize', 'mining~.submit']\ncount(packets, METHODS, 'nonce')",
    "python hunt.py -~-needle '--donate~-level 1'",
]
ONE_LINERS = [mended(text) for _, text in INVOCATIONS if not set(text) & set("\n\"'&")]
MENTIONS = [
    b"# %b",
    b"./simulate  # was: %b",
    b"#SBATCH --comment='%b'",
    b"echo %b",
    b'echo "never; %b" >&2',
    b'test -e x || /bin/echo "usage:\n%b"',
    b"srun -p short printf '%%s' 'a | %b'",
    b"sbatch --wrap=echo %b",
    b"sbatch --wrap 'echo %b'",
    b"bash\0-c\0echo %b\0",
    b'ps aux | grep -F -- "%b"',
    b'find . -type f -exec grep -l "%b" {} +',
    b"cat <<EOF\n%b\nEOF",
    b"cat >README.md <<'EOF'\n%b\nEOF",
    b'def detect():\n    """Finds jobs like:\n\n    %b\n    """',
    b'print(\n    f(x),\n    "%b",\n)',
    b"int x; // %b",
    b"/*\n %b\n*/",
]


@pytest.mark.parametrize(("rule", "text"), INVOCATIONS)
def test_an_invocation_is_known(signatures, rule, text):
    script = b"#!/bin/bash\n#SBATCH -t 60\n# It's John's.\necho \"starting\"\n%b\necho done\n" % mended(text)
    for saved in (mended(text), script, b"\xef\xbb\xbf" + script.replace(b"\n", b"\r\n")):
        assert rule in names(signatures.in_script(saved))


def test_a_process_has_nuls_between_its_words(signatures):
    assert [text for text in ONE_LINERS if not signatures.in_script(text.replace(b" ", b"\0") + b"\0")] == []


@pytest.mark.parametrize("text", INNOCENT)
def test_a_name_or_a_like_flag_accuses_nobody(signatures, text):
    assert signatures.in_script(mended(text)) == ()


@pytest.mark.parametrize("mention", MENTIONS)
def test_a_command_that_is_only_quoted_accuses_nobody(signatures, mention):
    quoted = [text for text in ONE_LINERS if not text.startswith(b"sbatch")]
    assert [text for text in quoted if signatures.in_script(mention % text)] == []
    assert signatures.in_script(mention % b"nothing" + b"\n" + quoted[0])


def test_the_flags_of_two_commands_are_not_combined(signatures):
    assert signatures.in_script(mended("./fit -~m 0 -~a 3\nls ?a?a?a")) == ()


def test_only_the_start_of_a_huge_script_is_read(signatures):
    filler = b"true\n" * (MOST_SCRIPT // 5 + 1)
    assert signatures.in_script(ONE_LINERS[0] + b"\n" + filler)
    assert not signatures.in_script(filler + ONE_LINERS[0])


PIECES = [*(bytes([byte]) for byte in b"\n \\\"'(;#\xff"), b"echo ", b"srun ", b"cat <<E", b"print(", b"-x", b"a"]


@given(st.lists(st.sampled_from(PIECES)).map(b"".join))
def test_any_text_gives_commands_of_one_line(text):
    for command in commands_in(text):
        assert command == b" %b " % b" ".join(command.split())
