(* The states that a small counter machine can reach, kept in a persistent set. *)
module States = Set.Make (struct type t = int * int let compare = compare end)

let rec explore size seen = function
  | [] -> States.cardinal seen
  | state :: rest when States.mem state seen -> explore size seen rest
  | (a, b) :: rest ->
    explore size (States.add (a, b) seen) (((a + b) mod size, b) :: (a, (3 * b + 1) mod size) :: rest)

let () = while true do ignore (explore (300 + Random.int 300) States.empty [ (1, 1) ]) done
