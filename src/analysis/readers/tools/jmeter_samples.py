"""Which of JMeter's samples are requests. Others sent nothing, or repeat their neighbours."""

import polars as pl

from analysis.readers.requests.conversion import ColumnTypes
from analysis.readers.requests.rows import reject, with_absent
from analysis.readers.source import Source

TRANSACTION = "Number of samples in transaction"  # starts a transaction's message

# Label, stamp and elapsed time. A plain tuple, since there is one for every row.
_Sample = tuple[str, int, int]
_NO_PARENT = ("", 0, -1)  # nothing lies inside it


class RequestFilter:
    """Takes a file's samples batch by batch, in order, and keeps the requests."""

    def __init__(self, source: Source, types: ColumnTypes) -> None:
        self._source = source
        self._types = types
        self._has_seen_http = False
        self._repeats_others: dict[str, bool] = {}  # by a transaction's label
        self._parents: dict[str, _Sample] = {}  # the latest request of each thread

    def requests(self, samples: pl.DataFrame) -> pl.DataFrame:
        """Return the samples less transactions, sub-samples and those that sent nothing."""
        rows = with_absent(samples, self._types)
        cause = "the row adds up many requests; record without mode=Statistical"
        reject(self._source, rows, rows["samplecount"] > 1, cause)
        # `summed` is the number of samples in a transaction, and null for any other sample.
        summed = rows["responsemessage"].str.extract(rf"{TRANSACTION}\D*(\d{{1,9}})").cast(int)
        rows = rows.with_columns(summed=summed)
        rows = rows.with_columns(unsent=self._unsent(rows, has_urls="url" in samples.columns))
        if summed.count():
            rows = self._without_transactions(rows)
        rows = rows.filter(~pl.col("unsent")).select(samples.columns)
        if "label" in rows.columns and "threadname" in rows.columns:
            rows = self._without_sub_samples(rows)
        return rows

    def _unsent(self, rows: pl.DataFrame, has_urls: bool) -> pl.Series:
        """Return which samples to leave out for sending nothing; none if scripts send it all."""
        no_traffic = (rows["sentbytes"] == 0) & (rows["latency"] == 0) & rows["summed"].is_null()
        # A request that found no server has sent nothing either, but it has a URL, or has failed.
        no_attempt = rows["url"].is_null() if has_urls else rows["success"] == "true"
        is_debug = rows["label"].eq_missing("Debug Sampler")
        local = (no_traffic & no_attempt).fill_null(False) | is_debug
        if not local.all():
            self._has_seen_http = True
        return local & self._has_seen_http

    def _without_transactions(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Leave out transactions that overlap their neighbours in the thread, so repeat them."""
        label = pl.col("label").fill_null("")
        summed = pl.col("summed")
        start = pl.col("timestamp")
        end = start + pl.max_horizontal(pl.col("elapsed") + pl.col("idletime").fill_null(0), 1)
        overlaps_neighbour = (end.shift(1) > start) | (start.shift(-1) < end)
        shares = (
            rows.with_columns(overlaps=overlaps_neighbour.fill_null(False).over("threadname"))
            .filter(summed > 0)
            .group_by(label)
            .agg(pl.mean("overlaps"))
        )
        for name, share in shares.iter_rows():
            self._repeats_others.setdefault(name, share >= 0.5)
        standing_alone = [name for name, repeats in self._repeats_others.items() if not repeats]
        kept = rows.filter(summed.is_null() | (label.is_in(standing_alone) & (summed > 0)))
        cause = "the transaction's requests were not saved; turn off 'Generate parent sample'"
        reject(self._source, kept, kept["summed"] > 1, cause)
        return kept

    def _without_sub_samples(self, rows: pl.DataFrame) -> pl.DataFrame:
        if rows["label"].str.contains(r"-\d+$").any():
            return rows.filter(self._follow_parents(rows))
        self._follow_parents(rows.tail(1))  # whose sub-samples may start the next batch
        return rows

    def _follow_parents(self, rows: pl.DataFrame) -> list[bool]:
        """Return whether each row is a parent, and remember each thread's last."""
        are_parents = []
        samples = rows.select(pl.col("threadname", "label").fill_null(""), "timestamp", "elapsed")
        for thread, label, stamp, elapsed in samples.iter_rows():
            parent_label, parent_stamp, parent_elapsed = self._parents.get(thread, _NO_PARENT)
            # The stamps are both starts or both ends.
            lies_inside = abs(stamp - parent_stamp) <= parent_elapsed - elapsed
            is_sub_sample = lies_inside and _is_numbered_after(label, parent_label)
            if not is_sub_sample:
                self._parents[thread] = label, stamp, elapsed
            are_parents.append(not is_sub_sample)
        return are_parents


def _is_numbered_after(label: str, parent_label: str) -> bool:
    """Return whether `label` is as `X-0` is to `X`."""
    prefix = f"{parent_label}-"
    return label.startswith(prefix) and label.removeprefix(prefix)[:1].isdigit()
