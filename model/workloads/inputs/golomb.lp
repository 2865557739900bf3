% The shortest Golomb ruler with twelve marks, as an answer set program.
12 { mark(0..100) } 12.
:- not mark(0).
:- D = 1..100, 2 { mark(A) : mark(A + D), A = 0..100 }.
reach(0..A) :- mark(A).
#minimize { 1, A : reach(A) }.
