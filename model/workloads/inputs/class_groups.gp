\\ Record class numbers among random cubic fields.
setrand(eval(getenv("AAD_SEED")));
deadline = getwalltime() + 1000 * eval(getenv("AAD_SECONDS"));
height = 10^(4 + random(4));
record = 0;
{
while(getwalltime() < deadline,
  f = x^3 + random(height) * x + random(height);
  if(polisirreducible(f),
    h = bnfinit(f).no;
    if(h > record, record = h; print(f, " has class number ", h))));
}
quit
