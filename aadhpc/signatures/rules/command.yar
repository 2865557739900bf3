/*
  Rules for one command of a script, as commands.py gives it: no quotes, and one space around each word.
*/

rule hashcat_command
{
    meta:
        description = "a command line of hashcat, a password cracker"
    strings:
        $name = /^ (\w+=[^ ]* )*([^ =]*\/)?hashcat(64)?(\.bin)? /
        $type = / (-m ?|--hash-type[= ])\d{1,5} /
        $attack = / (-a ?|--attack-mode[= ])[013679] /
        $mask = /(\?[ludsahHb1-4]){3}/
        $own = / --(potfile-(disable|path)|hwmon-(disable|temp-abort)|optimized-kernel-enable)[= ]/
    condition:
        2 of ($name, $mask, $own) or (any of ($type, $attack) and any of ($name, $mask, $own))
}
