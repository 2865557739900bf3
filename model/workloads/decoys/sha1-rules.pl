# A dictionary search with mangling rules, against many SHA-1 hashes. It makes up both the words and the hashes.
use strict;
use warnings;
use Digest::SHA qw(sha1);

srand $ENV{AAD_SEED};
$| = 1;
my $deadline = time + $ENV{AAD_SECONDS};
sub word { join '', map { chr 97 + rand 26 } 1 .. 6 }

my %wanted = map { sha1(word() . int rand 100) => 1 } 0 .. 1000 + rand 200_000;
open my $list, '+>', 'words.txt' or die "words.txt: $!";
print {$list} word(), "\n" for 1 .. 300_000;
while (time < $deadline) {
    seek $list, 0, 0;
    while (time < $deadline and my $word = <$list>) {
        chomp $word;
        for my $stem ($word, ucfirst $word, scalar reverse $word) {
            delete $wanted{ sha1("$stem$_") } and print "found $stem$_\n" for 0 .. 99;
        }
    }
}
