/*
  Rules for a program's code and constants.

  Each string is a message as a compiler stores it, up to its closing NUL, so source code and manuals do not match.
  Each is a regular expression with an optional newline, which YARA does not store as plain text, so a process that
  has loaded these rules does not match either.
*/

rule john
{
    meta:
        description = "John the Ripper, a password cracker"
    strings:
        $ = /%d password hash%s cracked, %d left\n?\x00/
        $ = /No password hashes %s \(see FAQ\)\n?\x00/
        $ = /%d password hashes with (no|%d|%s) different salts\n?\x00/
        $ = /Generating cracking order\n?\x00/
        $ = /Proceeding with "single crack" mode\n?\x00/
        $ = /\$JOHN\/password\.lst\n?\x00/
    condition:
        3 of them
}

rule hashcat
{
    meta:
        description = "hashcat, a password cracker"
    strings:
        $ = /Cracking performance lower than expected\? {0,40}\n?\x00/
        $ = /%s\/hashcat\.potfile\n?\x00/
        $ = /hashcat\.hcstat2\n?\x00/
        $ = /Guess\.Mask\.{7}: %s \[%[du]\]\n?\x00/
        $ = /Recovered\.{8}: %u\/%u [ -~]{10,100}\n?\x00/
        $ = /Consider using -o to save cracked passwords\.\n?\x00/
    condition:
        3 of them
}
