/*
  Rules for one command, as commands.py gives it: without its launcher or quotes, and with one space around each word.

  A name counts only as the command itself, and only with a flag that sets it to work. Without the name, the flags
  must be ones that no other program combines.
*/

rule john_command
{
    meta:
        description = "a command line of John the Ripper, a password cracker"
        applies_to = "script"
    strings:
        $name = /^ ([^ =]*\/)?john /
        $mode = / --?(wordlist[=: ]|incremental[=: ]|single[=: ]|mask[=:]|prince[=: ]|external[=:]|restore[=: ])/
        $guesses = / --(wordlist=|incremental[= ]|mask=[^ ]{0,40}\?[ludsaw1-9])/
        $hash_type = / --format=(raw-(md[45]|sha\d{1,3})|(des|bsdi|md5|b|sha256|sha512)crypt|netntlm(v2)?|krb5(tgs|asrep)|wpapsk|mscash2?|phpass|pkzip|keepass)(-opencl)? / nocase
        $windows_type = / --format=(NT|nt|LM)(-opencl)? /
        $own = / --(incremental=(ASCII|LM_ASCII|Alnum|LowerNum|UpperNum|LowerSpace)|rules=(Jumbo|KoreLogic|Single|Wordlist|best64)) /
        $wordlist = " --wordlist="
        $rules = " --rules "
        $hashes = / [^ -][^ ]{0,200}(\.hash|\/shadow) /
    condition:
        ($name and any of ($mode, $hash_type, $windows_type))
        or ($guesses and $hash_type)
        or ($own and any of ($wordlist, $hashes, $windows_type))
        or all of ($wordlist, $rules, $hashes)
}

rule hashcat_command
{
    meta:
        description = "a command line of hashcat, a password cracker"
        applies_to = "script"
    strings:
        $name = /^ ([^ =]*\/)?hashcat(64)?(\.bin)? /
        $type = / (-m ?|--hash-type[= ])\d{1,5} /
        $attack = / (-a ?|--attack-mode[= ])[013679] /
        $mask = /(\?[ludsahHb1-4]){3}/
        $own = / --(potfile-(disable|path)|hwmon-(disable|temp-abort)|optimized-kernel-enable)[= ]/
        $guesses = /(rockyou[\w.-]{0,20}|\.hcmask|best6[46]\.rule) /
    condition:
        2 of ($name, $mask, $own)
        or (any of ($type, $attack) and any of ($name, $mask, $own))
        or all of ($type, $attack, $guesses)
}

rule aircrack_command
{
    meta:
        description = "a command line of Aircrack-ng, a Wi-Fi key cracker"
        applies_to = "script"
    strings:
        $name = /^ ([^ =]*\/)?aircrack-ng /
        $words = " -w "
        $access_point = / (-b|--bssid) ([0-9a-f]{2}:){5}[0-9a-f]{2} / nocase
        $word_file = / -w [^ ]{1,200}\.(txt|lst|dic) /
        $capture = /\.(p?cap|hccapx|ivs) /
    condition:
        ($name and any of ($words, $access_point)) or all of ($access_point, $word_file, $capture)
}

rule file_cracker_command
{
    meta:
        description = "a command line of a program that cracks a file's password"
        applies_to = "script"
    strings:
        $name = /^ ([^ =]*\/)?(fcrackzip|pdfcrack|rarcrack|ophcrack(-cli)?|bruteforce-(luks|wallet|salted-openssl)) /
        $work = / (-[uv]?[bDcdflnptw]|--(brute-force|dictionary|wordlist|charset|threads|type))[= ]/
        $zip_search = / (-b|--brute-force) /
        $zip_letters = / (-c|--charset) [aA1!]{1,4} /
        $zip_lengths = / (-l|--length) \d{1,2}-\d{1,2} /
        $zip_file = ".zip "
    condition:
        ($name and $work) or all of ($zip_*)
}

rule login_guesser_command
{
    meta:
        description = "a command line of a program that guesses passwords over the network"
        applies_to = "script"
    strings:
        // MPICH's launcher and a Python library are called Hydra too, so the name is of no use.
        $passwords = / -P [^ ]{1,200}\.(txt|lst|dic) /
        $logins = / (-[lLuU]|--user) [^ -]/
        $service = / ((ssh|rdp|smb|telnet|vnc):\/\/|https?-(post|get)-form |-M (ssh|ftp|rdp|smbnt|telnet) )/
    condition:
        all of them
}

rule xmrig_command
{
    meta:
        description = "a command line of XMRig, a cryptocurrency miner"
        applies_to = "script"
    strings:
        $name = /^ ([^ =]*\/)?xmrig /
        $own = / --(donate-(level|over-proxy)|cpu-max-threads-hint|randomx-(init|no-numa))[= ]/
        $work = / (-[ouc]|--(url|user|config|coin|algo))[= ]/
    condition:
        2 of them
}

rule miner_command
{
    meta:
        description = "a command line of a cryptocurrency miner"
        applies_to = "script"
    strings:
        // T-Rex and GMiner's `miner` share their names with other programs, and are known by their flags.
        $name = /^ ([^ =]*\/)?(minerd|cpuminer(-[\w-]{1,20})?|(cc|cg|bfg|eth|nb|lol|phoenix|teamred)miner|srbminer-multi|xmr-stak(-rx)?) / nocase
        $algorithm = / (-a|--?algo|--algorithm|--coin)[= ](rx\/\w{1,6}|randomx|cn\/\w{1,6}|cryptonight[\w-]{0,12}|monero|etc?hash|kawpow|autolykos2?|verushash|ghostrider|yescrypt\w{0,4}|yespower\w{0,8}|equihash|beam-iii|xelishash\w{0,8}|kheavyhash|sha256d|scrypt|x1[1367]r?) / nocase
        $pool = / (-[oPs]|--url|--?pool|--server)[= ]([\w+]{1,20}:\/\/)?([^ \/]{1,200}@)?[\w.-]{1,100}:\d{2,5}[ \/]/
        $pool_variable = / (-[oPs]|--url|--?pool|--server)[= ]\$\{?\w{0,20}(pool|url|server|stratum)/ nocase
        $user = / (-[uO]|--user|--userpass|-wal|--wallet)[= ][^ -]/
        $wallet_variable = / (-u|--user|-wal)[= ]\$\{?\w{0,20}wallet/ nocase
        $worker = / (-p x|--?pass[= ]x|-w|--?worker|-a|--algo|--algorithm)[= ]/
        $monero_wallet = / (-u|--user|--wallet)[= ][48][1-9A-HJ-NP-Za-km-z]{94}[ .+]/
        $phoenix = / -pool [^ ]{1,200} -wal /
    condition:
        $phoenix or (any of ($pool*) and (
            $name or $monero_wallet or ($algorithm and $user) or ($wallet_variable and $worker)))
}
