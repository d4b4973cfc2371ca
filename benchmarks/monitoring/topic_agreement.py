"""How well topics agree with labelled questions: the adjusted Rand index, beside TF-IDF's.

    python benchmarks/monitoring/topic_agreement.py helpdesk.jsonl
    python benchmarks/monitoring/topic_agreement.py --tune
    python benchmarks/monitoring/topic_agreement.py --later

The settings, ours and TF-IDF's, are chosen on questions.txt. The method was also checked on the
first two businesses of helpdesk.jsonl, so the last two are given by themselves as well.
"""

import argparse
import random
import tempfile
from itertools import chain, product
from pathlib import Path
from statistics import fmean
from unittest import mock

from question_stores import add_records, helpdesk_questions, own_questions
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score

from otel_agent_eval import Store
from otel_agent_eval.monitoring.topics import clustering, embedding, updating

VECTORISERS = {
    "words": {"stop_words": "english"},
    "letters": {"analyzer": "char_wb", "ngram_range": (3, 5)},
}


def agreement(group, labelled):
    questions, labels = zip(*random.Random(0).sample(labelled, len(labelled)), strict=True)
    found = group(questions, len(set(labels)))
    # A question with no topic is a group by itself.
    return adjusted_rand_score(labels, [f"{n}." if t is None else t for n, t in enumerate(found)])


def figures(group, businesses):
    """The mean of an app for each business, that of the last two, and one app for them all."""
    apart = [agreement(group, each) for each in businesses]
    return fmean(apart), fmean(apart[-2:]), agreement(group, list(chain(*businesses)))


def through_a_store(updates):
    def group(questions, _):
        with tempfile.TemporaryDirectory() as folder:
            store, ids = Store(Path(folder, "traces.duckdb")), []
            size = -(-len(questions) // updates)
            for start in range(0, len(questions), size):
                ids += add_records(store, questions[start : start + size], start)
                updating.update(store)
            topics = dict(store.query("SELECT trace_id, topic FROM topics").rows)
        return [topics[trace_id] for trace_id in ids]

    return group


def with_settings(similarity, centring):
    def group(questions, _):
        vectors = embedding.embedded(questions)
        batch = [clustering.Question(str(n), vector) for n, vector in enumerate(vectors)]
        with mock.patch.multiple(clustering, SIMILARITY=similarity, CENTRING=centring):
            return [question.topic for question in clustering.Topics().add(batch)]

    return group


def tf_idf(features, similarity=None):
    """With no `similarity`, k-means that is told the right number of topics."""

    def group(questions, n_topics):
        points = TfidfVectorizer(sublinear_tf=True, **VECTORISERS[features]).fit_transform(
            questions
        )
        if similarity is None:
            return KMeans(n_topics, n_init=10, random_state=0).fit_predict(points)
        return AgglomerativeClustering(
            None, metric="precomputed", linkage="average", distance_threshold=1 - similarity
        ).fit_predict((1 - (points @ points.T).toarray()).clip(0))

    return group


def ceiling(labelled):
    """What no setting can beat, since the labels choose the threshold."""
    groups = (with_settings(n / 50, clustering.CENTRING) for n in range(2, 20))
    return max(agreement(group, labelled) for group in groups)


def show(label, group, businesses):
    print(f"| {label} |", *(f"{each:.2f} |" for each in figures(group, businesses)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("helpdesk", type=Path, nargs="?")
    choice.add_argument("--tune", action="store_true")
    choice.add_argument("--later", action="store_true", help="use later_questions.txt")
    arguments = parser.parse_args()
    own = own_questions()
    businesses = own_questions("later_questions.txt") if arguments.later else own
    if arguments.helpdesk:
        businesses = helpdesk_questions(arguments.helpdesk)
    labels = [label for _, label in chain(*businesses)]
    print(f"{len(labels)} questions, {len(set(labels))} topics, {len(businesses)} businesses")
    print(
        "| Adjusted Rand index | An app each | The last two | All as one app |\n|---|--:|--:|--:|"
    )
    if arguments.tune:
        for centring, similarity in product((0, 0.5, 0.8, 1), (0.1, 0.125, 0.15, 0.18, 0.22)):
            label = f"centring {centring}, similarity {similarity}"
            show(label, with_settings(similarity, centring), own)
    show("Topics", through_a_store(1), businesses)
    show("Topics, as the records come in 10 updates", through_a_store(10), businesses)
    apart, together = list(map(ceiling, businesses)), ceiling(list(chain(*businesses)))
    limits = (fmean(apart), fmean(apart[-2:]), together)
    print("| Topics, with the best threshold for each app |", *(f"{x:.2f} |" for x in limits))
    best = max(
        product(VECTORISERS, (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)),
        key=lambda settings: sum(figures(tf_idf(*settings), own)),
    )
    show(f"TF-IDF of {best[0]}, average linkage at {best[1]}", tf_idf(*best), businesses)
    for features in VECTORISERS:
        show(f"TF-IDF of {features}, k-means told the number", tf_idf(features), businesses)


if __name__ == "__main__":
    main()
