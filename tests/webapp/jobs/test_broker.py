import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from queue import Empty

from kombu import Connection

WRITERS, READERS, EACH = 3, 3, 150


def connect(folder):
    options = {"folder": str(folder), "polling_interval": 0.01}
    return Connection("filesystem://", transport="webapp.jobs.broker:Transport", transport_options=options)


def take_all(queue):
    taken = []
    while True:
        try:
            taken.append(queue.get_nowait().payload)
        except Empty:
            return taken


def write(folder, writer):
    with connect(folder) as connection:
        queue = connection.SimpleQueue("work")
        for number in range(EACH):
            queue.put([writer, number, "padding" * 2000])
    (folder / f"{writer}.done").touch()


def read(folder):
    taken = []
    with connect(folder) as connection:
        queue = connection.SimpleQueue("work", no_ack=True)
        while len(list(folder.glob("*.done"))) < WRITERS:
            taken += take_all(queue)
        return [(writer, number) for writer, number, _ in taken + take_all(queue)]


def test_each_message_arrives_exactly_once_between_competing_processes(tmp_path):
    with ProcessPoolExecutor(WRITERS + READERS, multiprocessing.get_context("spawn")) as pool:
        readers = [pool.submit(read, tmp_path) for _ in range(READERS)]
        list(pool.map(write, [tmp_path] * WRITERS, range(WRITERS)))
        received = sorted(message for reader in readers for message in reader.result())

    assert received == [(writer, number) for writer in range(WRITERS) for number in range(EACH)]
    assert list((tmp_path / "work").iterdir()) == []


def test_queues_are_separate_and_first_in_first_out(tmp_path):
    with connect(tmp_path) as connection:
        runs, other = (connection.SimpleQueue(name, no_ack=True) for name in ("runs", "long.runs"))
        other.put(["other"])
        for number in range(20):
            runs.put([number])

        assert runs.qsize() == 20
        assert take_all(runs) == [[number] for number in range(20)]
        assert other.clear() == 1


def test_files_left_by_a_crash_do_not_stop_the_queue(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "0-empty.msg").touch()
    (tmp_path / "work" / "0-half.draft").write_text('{"body":')
    with connect(tmp_path) as connection:
        queue = connection.SimpleQueue("work", no_ack=True)
        queue.put(["whole"])

        assert take_all(queue) == [["whole"]]
