"""The tasks. Adding one is a file here and a line below; the modules are imported only when their task is run."""

# name: (module, class, what it trains)
TASKS = {
    "bertsum-ext": ("bertsum_ext", "BertSumExtTask", "BertSum's sentence scorer"),
}
