import pytest

import goldspec
from helpers import get_error_message


@pytest.mark.parametrize("function", [goldspec.score, goldspec.compare])
def test_unknown_keyword_is_rejected_with_suggestion(function):
    message = get_error_message(function, "demo", "answers.csv", id_colum=None)
    assert message == 'unknown keyword argument "id_colum". Did you mean "id_column"?'
