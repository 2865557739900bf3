"""Accuracy by iteration: the numbers of the paper's figures 3 to 7."""

from msgspec import Struct

from aadhpc.ensemble.columns import Ints
from aadhpc.ensemble.fitting import Fit, hold_vote

_PAPERS_COUNTS = (4, 6)


class History(Struct, frozen=True):
    """`methods` and `votes` are on the validation rows. `votes` has the vote of the first four, six and all methods.

    `training` and `test` are those of the whole vote, on a sample of each kind of row.
    """

    methods: dict[str, list[float]]
    votes: dict[int, list[float]]
    training: list[float]
    test: list[float]


def history_of(fit: Fit, test_labels: Ints) -> History:
    problem, everyone = fit.problem, len(fit.courses)
    votes = {
        count: [hold_vote(problem, fit.courses[:count], iteration + 1) for iteration in range(fit.iterations)]
        for count in (*(count for count in _PAPERS_COUNTS if count < everyone), everyone)
    }
    probed, truth = [vote.probed for vote in votes[everyone]], test_labels[problem.followed_unseen]
    return History(
        methods={course.method: [round(one.accuracy, 4) for one in course.rounds] for course in fit.courses},
        votes={count: [round(vote.accuracy, 4) for vote in of_count] for count, of_count in votes.items()},
        training=[round(problem.accuracy(one.training, problem.followed_training), 4) for one in probed],
        test=[round(float((one.unseen.argmax(axis=1) == truth).mean()), 4) for one in probed],
    )
