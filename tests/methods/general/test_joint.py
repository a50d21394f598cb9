from tests.methods.lessons import taught, teach
from tests.toys import toy_cell


def test_it_trains_on_the_union_of_all_tasks_so_far(data, monkeypatch):
    seen = []
    monkeypatch.setattr("orch_methods.general.joint.train", lambda task, *rest: seen.append(task))
    learner, stream = taught(toy_cell("joint", data), tasks=0)
    teach(learner, stream, 3)
    union = []
    for index, task in enumerate(seen):
        _, images, labels = stream.train(index)
        union += zip(images.rows, labels.tolist(), strict=True)
        assert list(zip(task.images.rows, task.labels.tolist(), strict=True)) == union
    assert len(union) == len(learner.memory) == 64
