"""Where intake goes on reading an input partition, and whether it is still the topic that was read before."""

from contextlib import closing

from stream.service import replica
from stream.service.context import Context, Stopped
from stream.service.log import Partition, Reader
from stream.service.vitals import logger
from stream.wire.journal import INDEX_BITS


async def resume_at(context: Context, partition: Partition, reader: Reader, reached: int | None) -> int:
    """`reached` is how far this process had come, if it has held the partition without a break."""
    settings = context.settings
    committed = await context.log.committed(settings.intake_group, partition)
    start, end = await reader.bounds()
    if committed is None:
        # A new deployment, a group that expired, or a topic that was made anew: Kafka drops its offsets.
        await _refuse_if_recreated(context, partition.topic)
        return start
    offset = committed if reached is None else reached
    if offset > end:
        raise Stopped(replica.recreated_text(partition.topic, settings.input_epoch))
    if offset < start:
        logger.error("%s: retention removed %d messages before they were read", partition, start - offset)
        context.stats.skipped_messages += start - offset
    return max(offset, start)


async def _refuse_if_recreated(context: Context, topic: str) -> None:
    """Owners notice this too, but only those that had heard from the same partition; the others would count
    its events now, and again once the epoch is raised."""
    epoch = context.settings.input_epoch
    offsets: dict[int, int] = {}
    stamps: dict[int, int] = {}
    async with context.restoring:  # one copy in memory at a time
        for number in range(context.partitions):
            try:
                marks = (await replica.read_only(context, number)).marks
            except Stopped:
                continue  # its owner says why; the other partitions must not wait for it
            for source, mark in marks.items():
                if source.topic == topic and source.epoch == epoch:
                    at = source.partition
                    offsets[at] = max(offsets.get(at, 0), mark.position >> INDEX_BITS)
                    stamps[at] = max(stamps.get(at, -1), mark.newest_stamp)
    partitions = await context.log.partitions(topic)
    for number, offset in offsets.items():
        if number >= partitions or await _is_anew(context, Partition(topic, number), offset, stamps[number]):
            raise Stopped(replica.recreated_text(topic, epoch))


async def _is_anew(context: Context, partition: Partition, counted: int, newest_stamp: int) -> bool:
    with closing(context.log.reader(partition)) as reader:
        start, end = await reader.bounds()
        if end <= counted:
            return True
        first = (await reader.read(start)).messages[:1]
        return any(message.offset <= counted and message.timestamp > newest_stamp for message in first)
