<?php
// Searches in PHP: search.php ALGORITHM guesses a made-up password until it is killed.
// The algorithm is phpass, or any that hash() knows.
$algorithm = $argv[1];
$salt = random_bytes(8);

function phpass(string $guess, string $salt): string
{
    $digest = md5($salt . $guess, true);
    for ($round = 0; $round < 8192; $round++) {
        $digest = md5($digest . $guess, true);
    }
    return $digest;
}

$attempt = $algorithm === 'phpass' ? 'phpass' : fn ($guess, $salt) => hash($algorithm, $salt . $guess);
$target = $attempt(bin2hex(random_bytes(5)), $salt);
for ($guess = 'aaaaaaaaaa'; ; $guess++) {
    if ($attempt($guess, $salt) === $target) {
        echo "found\n";
    }
}
