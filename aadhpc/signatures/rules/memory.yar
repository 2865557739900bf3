/*
  Rules for a program's code and constants.

  Each string is a message as a compiler stores it, up to its closing NUL, so source code, manuals and logs do not
  match. Each is a regular expression with an optional newline, which YARA does not store as plain text, so a process
  that has loaded these rules does not match either.
*/

rule john
{
    meta:
        description = "John the Ripper, a password cracker"
        applies_to = "memory"
    strings:
        $ = /%d password hash%s cracked, %d left\n?\x00/
        $ = /No password hashes %s \(see FAQ\)\n?\x00/
        $ = /%d password hashes with (no|%d|%s) different salts\n?\x00/
        $ = /Generating cracking order\n?\x00/
        $ = /Proceeding with "single crack" mode\n?\x00/
        $ = /Almost done: Processing the remaining buffered candidate passwords, if any\.?\n?\x00/
        $ = /\$JOHN\/password\.lst\n?\x00/
    condition:
        3 of them
}

rule hashcat
{
    meta:
        description = "hashcat, a password cracker"
        applies_to = "memory"
    strings:
        $ = /Cracking performance lower than expected\? {0,40}\n?\x00/
        $ = /%s\/hashcat\.potfile\n?\x00/
        $ = /hashcat\.hcstat2\n?\x00/
        $ = /Guess\.Mask\.{7}: %s \[%[du]\]\n?\x00/
        $ = /Recovered\.{8}: %u\/%u [ -~]{10,120}\n?\x00/
        $ = /Consider using -o to save cracked passwords\.\n?\x00/
    condition:
        3 of them
}

rule aircrack
{
    meta:
        description = "Aircrack-ng, a Wi-Fi key cracker"
        applies_to = "memory"
    strings:
        $ = /KEY FOUND! \[ %s \]\n?\x00/
        $ = /Current passphrase: %[-\d]{0,3}s\n?\x00/
        $ = /keys tested \(%2\.2f k\/s\) {0,4}\n?\x00/
        $ = /Quitting aircrack-ng\.\.\.\n?\x00/
    condition:
        3 of them
}

rule cowpatty
{
    meta:
        description = "coWPAtty, a Wi-Fi key cracker"
        applies_to = "memory"
    strings:
        $ = /%lu passphrases tested in %\.2f seconds:  %\.2f passphrases\/second\n?\x00/
        $ = /The PSK is "%s"\.\n?\x00/
        $ = /Calculating PMK for "%s"\.\n?\x00/
    condition:
        2 of them
}

rule fcrackzip
{
    meta:
        description = "fcrackzip, a cracker of ZIP passwords"
        applies_to = "memory"
    strings:
        $ = /PASSWORD FOUND!!!!: pw == %s\n?\x00/
        $ = /possible pw found: %s \(%s\)\n?\x00/
        $ = /either --init-password or --length with --brute-force\n?\x00/
    condition:
        2 of them
}

rule pdfcrack
{
    meta:
        description = "PDFCrack, a cracker of PDF passwords"
        applies_to = "memory"
    strings:
        $ = /Average Speed: %\.1f w\/s\. ?\n?\x00/
        $ = /Current Word: '%s'\n?\x00/
        $ = /found %s-password: '%s'\n?\x00/
        $ = /pdfcrack version %d\.%d\n?\x00/
    condition:
        3 of them
}

rule rarcrack
{
    meta:
        description = "RarCrack, a cracker of archives' passwords"
        applies_to = "memory"
    strings:
        $ = /Probing: '%s' \[%d pwds\/sec\]\n?\x00/
        $ = /GOOD: password cracked: '%s'\n?\x00/
        $ = /Resuming cracking from password: '%s'\n?\x00/
    condition:
        2 of them
}

rule ophcrack
{
    meta:
        description = "Ophcrack, a cracker of Windows passwords"
        applies_to = "memory"
    strings:
        $ = /%s\/\.ophcrackrc\n?\x00/
        $ = /brute force \(%d%%\); ?\n?\x00/
        $ = /pwd found %d\/%d\.\n?\x00/
        $ = /Problem while preloading table %s,%d \(preload=%d\)\.\n?\x00/
    condition:
        3 of them
}

rule bruteforce_tools
{
    meta:
        description = "bruteforce-luks or one of its siblings, which crack passwords"
        applies_to = "memory"
    strings:
        $ = /Tried passwords per second: %lf\n?\x00/
        $ = /Last tried password: %s\n?\x00/
        $ = /Tried \/ Total passwords: %llu \/ %g\n?\x00/
        $ = /Tried passwords: %llu\n?\x00/
    condition:
        3 of them
}

rule psk_crack
{
    meta:
        description = "psk-crack, a cracker of VPN keys"
        applies_to = "memory"
    strings:
        $ = /Running in brute-force cracking mode\n?\x00/
        $ = /Ending psk-crack: [ -~]{10,80}\n?\x00/
        $ = /key "%s" matches %s hash %s\n?\x00/
    condition:
        2 of them
}

rule sipcrack
{
    meta:
        description = "SIPcrack, a cracker of SIP passwords"
        applies_to = "memory"
    strings:
        $ = /Starting bruteforce against user '%s' \(%s: '%s'\)\n?\x00/
        $ = /Tried %[du] passwords in %l?d seconds\n?\n?\x00/
        $ = /Tried all passwords, no match\n?\x00/
    condition:
        2 of them
}

rule hydra
{
    meta:
        description = "THC Hydra, which guesses passwords over the network"
        applies_to = "memory"
    strings:
        $ = /\[STATUS\] attack finished for %s \(valid pair found\)\n?\x00/
        $ = /\[STATUS\] %\.2f tries\/min, [ -~]{10,100}\n?\x00/
        $ = /Type "hydra -R" to resume session\.\n?\x00/
    condition:
        2 of them
}

rule medusa
{
    meta:
        description = "Medusa, which guesses passwords over the network"
        applies_to = "memory"
    strings:
        $ = /ACCOUNT FOUND: %s\n?\x00/
        $ = /ACCOUNT CHECK: %s\n?\x00/
        $ = /Host: %s User: %s Password: %s \[SUCCESS\]\n?\x00/
        $ = /Total Passwords: \[combo\]\n?\x00/
    condition:
        3 of them
}

rule ncrack
{
    meta:
        description = "Ncrack, which guesses passwords over the network"
        applies_to = "memory"
    strings:
        $ = /Discovered credentials on %s '%s' '%s'\n?\x00/
        $ = /Ncrack done: %lu %s [ -~]{10,60}\n?\x00/
        $ = /Probes sent: %lu \| timed-out: %lu \| prematurely-closed: %lu\n?\x00/
    condition:
        2 of them
}

rule xmrig
{
    meta:
        description = "XMRig, a cryptocurrency miner"
        applies_to = "memory"
    strings:
        $ = /no active pools, stop mining(\x1b\[0m)?\n?\x00/
        $ = /dev donate finished(\x1b\[0m)?\n?\x00/
        $ = /username for mining server\n?\x00/
        $ = /donate-over-proxy\n?\x00/
        $ = /randomx-no-numa\n?\x00/
        $ = /cpu-max-threads-hint\n?\x00/
    condition:
        3 of them
}

rule xmr_stak
{
    meta:
        description = "XMR-Stak, a cryptocurrency miner"
        applies_to = "memory"
    strings:
        $ = /Result accepted by the pool\.\n?\x00/
        $ = /Result rejected by the pool\.\n?\x00/
        $ = /Your miner was unable to find a share in time\.[ -~]{0,100}\n?\x00/
        $ = /Pool-side hashes : ?\n?\x00/
        $ = /Top 10 best results found:\n?\x00/
    condition:
        3 of them
}

rule cpuminer
{
    meta:
        description = "cpuminer, ccminer or a cryptocurrency miner derived from them"
        applies_to = "memory"
    strings:
        $ = /miner thread(s|%s) started,? using '%s' algorithm\.?\n?\x00/
        $ = /Stratum requested work restart\n?\x00/
        $ = /stratum_recv_line failed to parse a newline-terminated string\n?\x00/
        $ = /Stratum notify: invalid Merkle branch\n?\x00/
        $ = /Failed to get extranonce2_size\n?\x00/
    condition:
        3 of them
}

rule cgminer
{
    meta:
        description = "cgminer, BFGMiner or a cryptocurrency miner derived from them"
        applies_to = "memory"
    strings:
        $ = /Pool %d %s not responding!\n?\x00/
        $ = /Stratum from pool %d detected new block\n?\x00/
        $ = /LONGPOLL from pool %d detected new block\n?\x00/
        $ = /No servers were found that could be used to get work from\.\n?\x00/
    condition:
        3 of them
}

rule ethminer
{
    meta:
        description = "ethminer or a cryptocurrency miner derived from it"
        applies_to = "memory"
    strings:
        $ = /Spinning up miners\.\.\.\n?\x00/
        $ = /Shutting down miners\.\.\.\n?\x00/
        $ = /No more connections to try\. Exiting ?\.\.\.\n?\x00/
        $ = /Failover timeout reached, retrying connection to primary pool\n?\x00/
    condition:
        3 of them
}

rule stratum_client
{
    meta:
        description = "the Stratum protocol, which miners speak to their pool"
        applies_to = "memory"
    strings:
        $ = /mining\.subscribe("[ -~]{0,120})?\n?\x00/
        $ = /mining\.authorize("[ -~]{0,120})?\n?\x00/
        $ = /mining\.submit("[ -~]{0,120})?\n?\x00/
        $ = /mining\.notify\n?\x00/
    condition:
        all of them
}
