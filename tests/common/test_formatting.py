from isoline.common import formatting


def test_formatting_missing_value_is_unknown_not_zero():
    assert formatting.format_microvolts(float("nan")) == formatting.format_percent(None) == formatting.UNKNOWN


def test_formatting_extreme_probability_is_not_certain():
    assert (formatting.format_percent(0.9999), formatting.format_percent(0.0)) == (">99%", "<1%")


def test_formatting_time_without_start_is_elapsed_time():
    assert formatting.format_clock_time(None, 97_961) == "+27:12:41"


def test_formatting_duration_uses_largest_units():
    texts = [formatting.format_duration(duration_s) for duration_s in (45, 600, 3600, 36_600, 14 * 86_400)]
    assert texts == ["45 s", "10 min", "1 h", "10 h 10 min", "14 d"]
