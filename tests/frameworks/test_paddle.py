from adapter_checks import KNOWN, standing
from support import case, literal


def test_the_mean_of_no_integers_is_the_smallest_integer(engine, paddle):
    found = standing(engine, paddle, KNOWN["mean_empty_int64"])

    assert (found.version, found.status) == ("3.3.1", "wrong")
    assert int(found.attempts[0].verdict.worst.actual) == -(2**63)


def test_uint16_is_not_taken_for_bfloat16(engine, paddle):
    given = case("negative", literal([1, 2], "uint16"))
    asked = case("cast", literal([1.0, 2.0]), dtype="uint16")

    assert [standing(engine, paddle, made).status for made in (given, asked)] == ["missing"] * 2


def test_a_gradient_that_it_lacks_is_a_refusal_and_not_a_zero(engine, paddle):
    made = case("lerp_backward", *(literal([value]) for value in (1.0, 1.0, -3.0, 0.5)))

    assert standing(engine, paddle, made).status == "unsupported"


def test_operands_are_broadcast_for_a_function_that_would_read_past_them(engine, paddle):
    made = case("igammac", literal([[1.0, 2.0], [3.0, 1.5]]), literal([1.0, 2.0]))

    assert standing(engine, paddle, made).status in ("ok", "imprecise")
