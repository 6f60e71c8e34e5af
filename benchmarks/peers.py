"""In-process embedding methods. Each returns the vectors of `train_texts` and of `test_texts`."""

import numpy as np
from common import THREAD_COUNT
from peer_client import pretokenize_chinese
from peer_tokenizer import tokenize_text
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from docembed import Doc2Vec

_MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_MINILM_BATCH_SIZE = 16


def tokenize_multilingual(text):
    return tokenize_text(pretokenize_chinese(text))


def is_chinese(texts):
    return sum(not text.isascii() for text in texts) > len(texts) / 2


def embed_with_docembed(train_texts, test_texts):
    model = Doc2Vec(n_jobs=THREAD_COUNT)
    return model.fit_transform(train_texts), model.transform(test_texts)


def embed_with_tfidf(train_texts, test_texts):
    vectorizer = TfidfVectorizer(
        sublinear_tf=True, min_df=2, analyzer=tokenize_multilingual if is_chinese(train_texts) else "word"
    )
    return vectorizer.fit_transform(train_texts), vectorizer.transform(test_texts)


def embed_with_lsa(train_texts, test_texts):
    train_vectors, test_vectors = embed_with_tfidf(train_texts, test_texts)
    svd = TruncatedSVD(Doc2Vec().vector_size, random_state=0)
    return svd.fit_transform(train_vectors), svd.transform(test_vectors)


def embed_with_minilm(train_texts, test_texts):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MINILM_REPOSITORY, "tokenizer.json"))
    tokenizer.no_truncation()  # the stored configuration truncates at 128 tokens
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREAD_COUNT
    session = onnxruntime.InferenceSession(hf_hub_download(_MINILM_REPOSITORY, "onnx/model.onnx"), options)
    texts = train_texts + test_texts
    vectors, order = np.empty((len(texts), 384), np.float32), np.argsort([len(text) for text in texts])
    # Batches of similar length minimize padding.
    for rows in np.array_split(order, len(texts) // _MINILM_BATCH_SIZE + 1):
        token_ids = [tokenizer.encode(texts[row]).ids[:256] for row in rows]
        input_ids = np.array(
            [tokens + [0] * (max(map(len, token_ids)) - len(tokens)) for tokens in token_ids]
        )
        attention_mask = (input_ids > 0).astype(np.int64)  # 0 is the padding token
        hidden_states = session.run(
            None, {"input_ids": input_ids, "attention_mask": attention_mask, "token_type_ids": 0 * input_ids}
        )[0]
        vectors[rows] = (hidden_states * attention_mask[:, :, None]).sum(axis=1)
    return vectors[: len(train_texts)], vectors[len(train_texts) :]
