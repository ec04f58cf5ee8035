"""Pieces of work small enough to share out among workers."""

# What a shard should cost on one core. Nothing pre-empts a shard, so this also bounds the wait of a small job.
SHARD_SECONDS = 0.5

# Says which part of the work to do, such as {"start": 0, "stop": 4096}.
Shard = dict[str, int]


def ranges(count: int, seconds_each: float, *, multiple: int = 1) -> list[Shard]:
    """Cut `count` items into even shards of about SHARD_SECONDS, at multiples of `multiple`."""
    n_shards = max(1, round(count * seconds_each / SHARD_SECONDS))
    if n_shards < 16:  # three shards would keep two cores as long as four
        n_shards = 1 << (n_shards - 1).bit_length()
    size = max(1, -(-count // (n_shards * multiple))) * multiple
    return [{"start": start, "stop": min(start + size, count)} for start in range(0, count, size)]
