# What the embedded host adds to dynamicconfig.yaml. These settings suit one
# process on one SQLite file, and not a cluster.

# With more partitions, a task and a poller often wait on different ones.
matching.numTaskqueueReadPartitions: [{value: 1}]
matching.numTaskqueueWritePartitions: [{value: 1}]

# A full disk makes good tasks fail for a long time. In the dead-letter queue
# they would wait for an operator, and their sessions with them.
history.TaskDLQEnabled: [{value: false}]

# Writes take turns on one connection, so the default 512 goroutines a queue
# would only stand in line ahead of the workers' own requests.
history.transferProcessorSchedulerWorkerCount: [{value: 32}]
history.timerProcessorSchedulerWorkerCount: [{value: 16}]
history.visibilityProcessorSchedulerWorkerCount: [{value: 4}]
history.memoryTimerProcessorSchedulerWorkerCount: [{value: 4}]

# Nearly all timers are timeouts of tasks that have long finished. Read 50 times
# a second they come in batches, and none is more than 20 ms late.
history.timerProcessorMaxPollRPS: [{value: 50}]

# Events pass from history to matching without being decoded.
history.sendRawHistoryBetweenInternalServices: [{value: true}]
history.sendRawHistoryBytesToMatchingService: [{value: true}]

# Bookkeeping at every transition, for figures that nothing here reads.
history.externalPayloadsEnabled: [{value: false}]
system.persistenceHealthSignalAggregationEnabled: [{value: false}]
system.persistenceHealthSignalMetricsEnabled: [{value: false}]
system.historyHealthSignalMetricsEnabled: [{value: false}]

# Recent events are kept for replication to other clusters, of which there are none.
history.xdcCacheMaxSizeBytes: [{value: 0}]

# Housekeeping for large clusters, which costs start-up time and idle CPU.
worker.taskQueueScannerEnabled: [{value: false}]
worker.historyScannerEnabled: [{value: false}]
system.enableParentClosePolicyWorker: [{value: false}]
