from hypothesis import given
from hypothesis import strategies as st

from nitlift.kernels import native
from nitlift.kernels.arena import Arena


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 300)), max_size=30))
def test_live_tensors_never_overlap(steps):
    arena, views = Arena(700), {}
    for step, (slot, size) in enumerate(steps):
        views[slot] = step, arena.empty(size).fill_(step)[::2]  # a view must keep the place too
        assert all((view == value).all() for value, view in views.values())


def test_a_freed_place_is_used_again():
    arena = Arena(100)
    places = {arena.empty(*shape).data_ptr() for shape in [(8, 10), (90,), (3,)]}
    assert len(places) == 1


def test_a_frame_is_not_lent_again_while_a_view_of_it_lives():
    rows = [native.empty(3, 600, 400).fill_(number)[1, 7] for number in range(4)]
    assert [row.unique().tolist() for row in rows] == [[0], [1], [2], [3]]
