"""The tasks. Adding one is a file here and a line below; a module is imported only when its task is run."""

# name: (module, class, what it trains)
TASKS = {
    "bertsum-ext": ("bertsum_ext", "BertSumExtTask", "BertSum's sentence scorer: start here"),
    "bertsum-abs": ("bert_seq2seq", "BertSumAbsTask", "BertSum's encoder with a new decoder"),
    "bert-seq2seq": ("bert_seq2seq", "BertSeq2SeqTask", "a plain BERT encoder with a new decoder"),
    "bart": ("bart", "BartTask", "BART, fine-tuned to summarize"),
    "wordpiece": ("wordpiece", "WordPieceTask", "a vocabulary"),
    "bert-pretrain": ("bert_pretrain", "BertPretrainTask", "BERT, by masked words and next sentences"),
    "bert-classify": ("bert_classify", "BertClassifyTask", "a label for a text or a pair"),
    "bart-pretrain": ("bart_pretrain", "BartPretrainTask", "BART, by undoing noise"),
}
