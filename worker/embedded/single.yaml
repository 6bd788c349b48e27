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

# Housekeeping for large clusters, which costs start-up time and idle CPU.
worker.taskQueueScannerEnabled: [{value: false}]
worker.historyScannerEnabled: [{value: false}]
system.enableParentClosePolicyWorker: [{value: false}]
