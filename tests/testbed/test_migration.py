"""Plans of earlier releases, whose servers may use names that the testbed has taken since."""

import pytest

from analysis import DataError


def plan(name, levels, servers='["own", "nginx"]', mode="reuse", more=""):
    """A plan in which the command of the server `own` has the placeholder `name`."""
    return f"""
        {name} = {levels}
        servers.own.command = ["own", "{{{name}}}"]
        [scenarios.trial]
        server = {servers}
        mode = "{mode}"
        protocol = "h2"
        {"users" if mode == "users" else "connections"} = 2
        {more}
    """


def test_a_plan_without_a_format_is_stored_with_one_and_keeps_its_fingerprint(plan_from):
    early = plan_from(plan("workers", 2))
    stored = plan_from(early.text)
    assert early.text.startswith("format = 1\n")
    assert (stored.text, stored.fingerprint) == (early.text, early.fingerprint)


LATER_NAMES = [
    "request",
    "requests",
    "client",
    "clients",
    "scheme",
    "env",
    "search",
    "allocator",
    "server_share",
    "fixed_rate_per_s",
    "site",
    "pacing",
    "users",
    "memory_limit_mib",
]


@pytest.mark.parametrize("name", LATER_NAMES)
def test_a_name_that_came_later_is_still_free_for_a_servers_factor(plan_from, name):
    (condition,) = plan_from(plan(name, '"wrk"', servers='"own"')).conditions
    assert condition.factors[name] == "wrk"
    assert (condition.tls, condition.limits, condition.pace_per_s) == (True, {}, None)
    assert (condition.request, condition.client, condition.website) == (None, "", None)


def test_one_servers_rate_leaves_the_others_paced(plan_from):
    own, nginx = plan_from(plan("fixed_rate_per_s", 50)).conditions
    assert (own.factors["fixed_rate_per_s"], own.pace_per_s) == (50, None)
    assert nginx.pace_per_s == 50


def test_one_servers_share_leaves_the_others_confined(plan_from):
    own, nginx = plan_from(plan("server_share", 0.5)).conditions
    assert (own.factors["server_share"], own.limits) == (0.5, {})
    assert nginx.limits == {"server_share": 0.5}


def test_a_server_that_no_scenario_names_changes_nothing(plan_from):
    (paced,) = plan_from(plan("fixed_rate_per_s", 50, servers='"nginx"')).conditions
    (confined,) = plan_from(plan("server_share", 0.5, servers='"nginx"')).conditions
    assert (paced.pace_per_s, confined.server_share) == (50, 0.5)


def test_one_servers_client_leaves_the_others_to_that_tool(plan_from):
    own, nginx = plan_from(plan("client", '"h2load"')).conditions
    assert (own.client, nginx.client) == ("", "h2load")


@pytest.mark.parametrize("name", ["client", "request"])
def test_levels_that_name_no_table_are_the_servers_alone(plan_from, name):
    own, nginx = plan_from(plan(name, '"mobile"')).conditions
    assert own.factors[name] == "mobile"
    assert name not in nginx.factors


def test_the_others_get_a_level_in_the_testbeds_spelling(plan_from):
    text = plan("request_first", "true", mode="linger", more="window_kib = 1")
    own, nginx = plan_from(text).conditions
    assert (own.factors["request_first"], nginx.factors["request_first"]) == ("true", "on")


@pytest.mark.parametrize(
    ("name", "levels", "other", "message"),
    [
        ("fixed_rate_per_s", '"fast"', "nginx", ":2: fixed_rate_per_s: expected a number"),
        ("server_share", "[0.5, 1]", "nginx", ":2: server_share: expected a number"),
        ("allocator", '"tcmalloc"', "proxygen", ":2: allocator: expected one of system"),
    ],
)
def test_a_level_that_another_server_cannot_follow_is_refused(
    plan_from, name, levels, other, message
):
    with pytest.raises(DataError, match=message):
        plan_from(plan(name, levels, servers=f'["own", "{other}"]'))


def test_a_level_is_not_checked_for_a_server_that_ignores_it(plan_from):
    own, nginx = plan_from(plan("allocator", '"tcmalloc"')).conditions
    assert (own.factors["allocator"], nginx.factors.get("allocator")) == ("tcmalloc", None)


def test_the_mode_users_keeps_its_own_names(plan_from):
    with pytest.raises(DataError, match="policy: expected one of per_file"):
        plan_from(plan("policy", '"strict"', servers='"own"', mode="users"))


def test_a_plan_may_define_only_a_server_that_was_built_in_later(plan_from):
    text = plan("workers", 2, servers='"own"')
    assert plan_from(text.replace("own", "apache")).servers["apache"].controls == {"workers"}
    with pytest.raises(DataError, match="that server is built in"):
        plan_from(text.replace("own", "caddy"))


def test_a_study_whose_other_servers_ran_unpaced_is_not_resumed(plan_from, tmp_path):
    from httpstudy.testbed.store import Store

    store = Store(tmp_path / "study", plan_from(plan("fixed_rate_per_s", 50)))
    store.folder.mkdir()
    store.begin({})
    slots = store.remaining(retry_failed=False)
    paced = next(slot for slot in slots if slot.condition.server == "nginx")
    row = {"run": paced.run, **paced.condition.levels(without=["fixed_rate_per_s"])}
    store.add_runs([(row, {})])
    with pytest.raises(DataError, match=f"{paced.run} is not the plan's"):
        Store(store.folder, store.plan).remaining(retry_failed=False)
