"""The settings of one Kafka node that is both broker and controller."""

import socket

LOOPBACK = "127.0.0.1"

SINGLE_NODE = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    # After a crash the node must outwait its own old session before it may register again.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "5000",
    # A topic made by a stray request would have the wrong partitions and cleanup policy.
    "auto.create.topics.enable": "false",
    "log.cleaner.backoff.ms": "2000",
    "log.cleaner.dedupe.buffer.size": str(16 << 20),
}


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port: int = probe.getsockname()[1]
        return port
