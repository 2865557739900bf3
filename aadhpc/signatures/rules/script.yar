/*
  Rules for a whole script, as commands.py gives it: a command a line, no quotes, and one space around each word.
*/

rule mining_pool
{
    meta:
        description = "a mining pool's address, given to a program or with a wallet"
        applies_to = "script"
    strings:
        $address = /(stratum[12]?|ethproxy|nicehash)\+(tcps?|ssl|tls):\/\/[\w.:@$%{}-]{3,200}:\d{2,5}/
        $address_known = /[ =@]([\w-]{1,40}\.){0,4}((supportxmr|minexmr|c3pool|unmineable|2miners|herominers|nicehash|zergpool|f2pool|k1pool|minergate)\.com|(nanopool|ethermine)\.org|moneroocean\.stream|hashvault\.pro|flexpool\.io|hiveon\.net):\d{2,5}/
        $given = / (-[oP]|--url|--?pool|--server)[= ](stratum[12]?|ethproxy|nicehash)\+(tcps?|ssl|tls):\/\/[\w$]/
        $use_flag = / (-[oP]|--url|--?pool|--server)[= ](\$\{?\w{0,20}(pool|stratum)|[\w.-]{1,100}:\d{2,5} )/ nocase
        $use_wallet = /(user|wallet|wal| -u)[=: ]{1,3}([A-Z]{2,5}:)?(0x[0-9a-fA-F]{40}|[48][1-9A-HJ-NP-Za-km-z]{94}|bc1[0-9a-z]{30})/ nocase
    condition:
        $given or (any of ($address*) and any of ($use_*))
}

rule xmrig_configuration
{
    meta:
        description = "a configuration of XMRig, a cryptocurrency miner"
        applies_to = "script"
    strings:
        $ = /donate-level ?: ?\d/
        $ = /pools ?: ?\[/
        $ = /url ?: ?[\w+:\/.-]{3,200}:\d{2,5}/
    condition:
        all of them
}

rule stratum_script
{
    meta:
        description = "a script that speaks the Stratum protocol to a mining pool"
        applies_to = "script"
    strings:
        $ = /mining\.subscribe/
        $ = /mining\.authorize/
        $ = /mining\.submit/
        // A study of recorded traffic knows those words too, but neither connects nor searches.
        $ = /socket\.socket|(create|open)_connection|net\.(connect|Socket|createConnection)|IO::Socket|TCPSocket|\/dev\/tcp\//
        $ = /\bnonce\b/
    condition:
        all of them
}
