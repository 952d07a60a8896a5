"""Sizes past which input is refused. Each is well above real use."""

MESSAGE_BYTES = 256 * 1024
NESTING = 32  # levels of JSON; each MessagePack message has a fixed shape
NAME_LENGTH = 64  # characters in the name of a task, an agent or a class
KEY_LENGTH = 200  # characters in a round's key or an answer's id
REASON_LENGTH = 300  # characters in an agent's reason for abstaining
CLASSES = 100  # in a task
FEATURES = 1000  # in an agent
AGENTS = 1000  # in a task
OPEN_ROUNDS = 1000  # in a task at once
OPEN_QUESTIONS = 1000  # in a task; older ones are no longer listed, but can still be answered
RATE = 200  # hellos a second that a task answers, and as many refused answers
BURST = 5000  # of each at once, before that rate holds
RUNS = 64  # gateway runs that an agent remembers; an older backup makes it go through the whole label log
SPAN_CORRECTIONS = 5000  # earlier labels that one span may correct or withdraw
LABEL_BATCH = 16  # labels on their way to one agent; learning them must not cost it a round
TRACES = 12  # sensors of an agent whose traces are shown
TRACE_ROUNDS = 360  # in a trace
