import pytest

from aadhpc.core.errors import InputError
from aadhpc.telemetry.prometheus.promql import Aliases, Code, fill, reading_of

VALUES = {"node": "a.b\"c'", "job": "12", "step": Code("30s")}


@pytest.mark.parametrize(
    ("template", "query"),
    [
        ('m{h="$node"}', r"""m{h="a.b\"c'"}"""),
        ("m{h='$node'}", r"""m{h='a.b"c\''}"""),
        ('m{h=~"$node:.*$"}', r"""m{h=~"a\\.b\"c':.*$"}"""),
        ("m{h!~ `${node}x`}", r"""m{h!~ "a\\.b\"c'x"}"""),
        ("rate(m[$step]) == $job # it's $anything", "rate(m[30s]) == 12 "),
        ('label_replace(m, "a", "$1#$$b", "c", "(?P<b>.)")', 'label_replace(m, "a", "$1#$b", "c", "(?P<b>.)")'),
    ],
)
def test_values_are_escaped_for_where_they_stand(template, query):
    assert fill(template, VALUES) == query


@pytest.mark.parametrize(
    ("template", "query"),
    [
        ('m{j="$job",k != `${job}`}', 'm{j=~"(?:12|s8)",k !~ "(?:12|s8)"}'),
        ('m{j=~"$job|"} == $job', 'm{j=~"(?:12|s8)|"} == 12'),
        ('label_replace(m{p="job_$job"}, "j", "$job", "", "")', 'label_replace(m{p="job_12"}, "j", "12", "", "")'),
    ],
)
def test_a_matcher_takes_either_of_a_jobs_ids(template, query):
    assert fill(template, {"job": Aliases(("12", "s8"))}) == query


@pytest.mark.parametrize(
    ("template", "message"),
    [('m{h="$nod"}', r"\$nod is no placeholder. Did you mean '\$node'"), ("m{h=$node}", "write it in quotes")],
)
def test_a_wrong_placeholder(template, message):
    with pytest.raises(InputError, match=message):
        fill(template, VALUES)


@pytest.mark.parametrize(
    ("query", "selectors", "reach"),
    [
        ("vector(1e3)", (), 0),
        ('a:b{x="}[9m]"} * on(x, y) group_left order > bool Inf', ('a:b{x="}[9m]"}', "order"), 0),
        ('sum by (x) (rate(a[1m30s])) / rate({__name__="b"}[2m])', ("a", '{__name__="b"}'), 120),
        ("max_over_time(sum(rate(a[1m] offset 5s)) by (x)[10m:30s]) + avg_over_time(b[5m:])", ("a", "b"), 665),
        ("rate(only[500ms]) or rate(offsets[90])", ("only", "offsets"), 90),
    ],
)
def test_what_a_query_reads(query, selectors, reach):
    reading = reading_of(query)
    assert (reading.selectors, reading.reach) == (selectors, reach)


@pytest.mark.parametrize(
    ("query", "message"),
    [("a @ 100", "other jobs"), ("a offset -5m", "other jobs"), ("rate(a[5min])", "'5min' is not a duration")],
)
def test_a_query_whose_reach_cannot_be_bounded_is_refused(query, message):
    with pytest.raises(InputError, match=message):
        reading_of(query)
