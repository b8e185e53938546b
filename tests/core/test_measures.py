from rlrun.core.measures import CUT_GAMES, OUTCOME, SUCCESS, mean_measures


def test_a_measure_that_an_episode_lacks_has_no_mean():
    assert mean_measures([{"profit": 9, "fuel": 1}, {"fuel": 2}]) == {"fuel": 1.5}


def test_successes_and_games_are_counted_though_some_episodes_lack_them():
    found = mean_measures([{SUCCESS: 1, OUTCOME: 1, CUT_GAMES: 1}, {OUTCOME: -1}, {}, {}])
    assert found == {SUCCESS: 0.25, "wins": 1, "draws": 0, "losses": 1, CUT_GAMES: 1}
