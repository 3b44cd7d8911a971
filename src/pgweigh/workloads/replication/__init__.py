"""The `replication` kind: a follower catches up with a load that was written without it."""
