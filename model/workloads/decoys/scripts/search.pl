# Searches in Perl: search.pl ALGORITHM guesses a made-up password until it is killed.
use strict;
use warnings;
use Crypt::KeyDerivation qw(pbkdf2);

sub letters { join '', map { chr 97 + rand 26 } 1 .. shift }

my $salt = letters(8);
my %attempts = (
    'descrypt'         => sub { crypt $_[0], $salt },
    'pbkdf2-whirlpool' => sub { pbkdf2 $_[0], $salt, 1000, 'Whirlpool' },
);
my $attempt = $attempts{ $ARGV[0] } or die "usage: search.pl ALGORITHM\n";
my $target = $attempt->(letters(8));
for (my $guess = 'aaaaaaaa' ; ; $guess++) {
    print "found\n" if $attempt->($guess) eq $target;
}
