"""Loading a document-level ensemble."""

from pathlib import Path

from remapcli.levels.document.model.ensemble import DocumentEnsemble
from remapcli.levels.document.model.inputs import DocumentModelContext
from remapcli.levels.document.model.network import DocumentNetwork
from remapcli.levels.document.model.trees import DocumentTrees
from remapcli.modeling.device import Device
from remapcli.modeling.directories import read_model_table
from remapcli.modeling.metadata import ModelMetadata
from remapcli.modeling.serialization import load_boosters, load_network_files


def load_document_ensemble(
    model_directory: Path, metadata: ModelMetadata, device: Device
) -> DocumentEnsemble:
    """Load the network in `model_directory` onto `device`, and the trees if the model has any."""
    state_dict, transformer, tokenizer = load_network_files(model_directory, device)
    context = DocumentModelContext(
        settings=metadata.settings,
        tokenizer=tokenizer,
        max_position_embeddings=transformer.config.max_position_embeddings,
        types=read_model_table(model_directory, "types")["name"].to_pylist(),
        nodes=read_model_table(model_directory, "nodes")["name"].to_pylist(),
        relations=read_model_table(model_directory, "relations")["name"].to_pylist(),
        edges=read_model_table(model_directory, "edges"),
    )
    network = DocumentNetwork(context, transformer).to(device.torch_device).eval()
    network.load_state_dict(state_dict)
    trees = None
    if metadata.settings.documents.trees:
        word_columns = read_model_table(model_directory, "words")["column"].to_numpy()
        trees = DocumentTrees(word_columns, load_boosters(model_directory))
    return DocumentEnsemble(context, network, trees)
