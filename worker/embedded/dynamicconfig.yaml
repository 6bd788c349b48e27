# Temporal's dynamic configuration, tuned for agent sessions: long chains of
# short tasks. The embedded host compiles this file in. A server of your own can
# load it as it is, through dynamicConfigClient.filepath.

# Each queue is read 20 times a second by default, which adds 50 ms to a task.
history.transferProcessorMaxPollRPS: [{value: 10000}]
history.timerProcessorMaxPollRPS: [{value: 1000}]

# Timers, and so retries, fire no sooner than this from now. The default is 1 s.
history.timerProcessorMaxTimeShift: [{value: 50ms}]

# After a crash, the tasks done since the last checkpoint are looked at again.
history.transferProcessorUpdateAckInterval: [{value: 5s}]
history.timerProcessorUpdateAckInterval: [{value: 5s}]

# A run shorter than this delays continue-as-new and refuses a restart.
history.workflowIdReuseMinimalInterval: [{value: 0s}]

# The worker that asks for a task gets it in the reply, with no poll.
system.enableActivityEagerExecution: [{value: true}]
system.enableEagerWorkflowStart: [{value: true}]

# The defaults, from 1,200 to 9,000 a second, protect a shared cluster and would
# throttle a few hundred busy sessions. Listing is limited to 10 a second.
frontend.rps: [{value: 100000}]
frontend.namespaceRPS: [{value: 100000}]
frontend.namespaceRPS.visibility: [{value: 1000}]
frontend.persistenceMaxQPS: [{value: 100000}]
history.rps: [{value: 100000}]
history.persistenceMaxQPS: [{value: 100000}]
matching.rps: [{value: 100000}]
matching.persistenceMaxQPS: [{value: 100000}]
matching.outstandingTaskAppendsThreshold: [{value: 10000}]

# Every session that someone follows holds a long poll.
frontend.namespaceCount: [{value: 20000}]

# Memory follows the sessions at work, not all that were ever open. The default
# keeps 128,000 runs.
history.hostLevelCacheMaxSize: [{value: 4096}]
history.cacheTTL: [{value: 10m}]
history.cacheBackgroundEvict: [{value: {Enabled: true}}]
