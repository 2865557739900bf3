/*
  Rules for a whole script, as commands.py gives it: one command a line, no quotes, and one space around each word.
*/

rule stratum_pool
{
    meta:
        description = "the address of a mining pool"
    strings:
        $ = /stratum[12]?\+(tcp|tcps|ssl|tls):\/\/[\w.:@$%{}-]{3,200}:\d{2,5}/
    condition:
        all of them
}
