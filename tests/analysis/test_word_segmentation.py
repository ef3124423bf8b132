"""Chinese segmentation uses rjieba for speed, and must match jieba. All sentences are made up."""

import jieba
import pytest

from rmir.analysis.tokenizer import segment_words, tokenize_text

SENTENCES = [
    "台风登陆以后沿海城市的铁路和机场全部关闭",
    "市政府宣布明天起中小学恢复上课",
    "救援人员在倒塌的大楼里找到三名幸存者",
    "中央银行决定下调存款准备金率",
    "研究生命起源的科学家获得年度大奖",
    "南京市长江大桥今天开始维修",
    "警方正在调查化工厂爆炸事故的原因",
    "临澜县居民陈柏舟捐出全部积蓄",
]


@pytest.fixture(scope="module")
def jieba_tokenizer(tmp_path_factory):
    tokenizer = jieba.Tokenizer()
    tokenizer.tmp_dir = str(tmp_path_factory.mktemp("jieba"))
    return tokenizer


def split_words(text):
    tokenized = tokenize_text(segment_words([text]))
    spans = tokenized.tokens[: tokenized.ends[0]][["start", "length"]].tolist()
    return [text[start : start + length] for start, length in spans]


@pytest.mark.parametrize("sentence", SENTENCES)
def test_segmentation_matches_jieba(sentence, jieba_tokenizer):
    assert split_words(sentence) == jieba_tokenizer.lcut(sentence)


def test_long_text_is_segmented_like_its_sentences(jieba_tokenizer):
    expected = [word for sentence in SENTENCES for word in jieba_tokenizer.lcut(sentence)]
    assert split_words("。".join(SENTENCES * 400)) == expected * 400
