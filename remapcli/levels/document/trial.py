"""Training one document-level experiment of `remap compare`, and recording its decisions."""

import pyarrow as pa

from remapcli.levels.base import TrainingJob
from remapcli.levels.document.calibration import calibrate_ensemble
from remapcli.levels.document.dataset import prepare_document_dataset
from remapcli.levels.document.evaluation import score_gold_documents
from remapcli.levels.document.gold import GoldDocuments
from remapcli.levels.document.training import train_ensemble


def compute_decisions(job: TrainingJob, gold: GoldDocuments | None) -> pa.Table:
    """Return the labels and decisions for the gold documents or, without them, the validation documents."""
    transformer, dataset = prepare_document_dataset(job.project, job.artifacts, job.device)
    ensemble, _ = train_ensemble(transformer, dataset, job.checkpoint_paths)
    calibration, candidates = calibrate_ensemble(ensemble, dataset)
    if gold:
        candidates, _ = score_gold_documents(gold, ensemble, calibration, job.device)
    decisions = candidates.scores >= calibration.decision_threshold
    return pa.table(
        {
            "doc": candidates.document_indices,
            "labels": candidates.labels.tolist(),
            "document": decisions.tolist(),
        }
    )
