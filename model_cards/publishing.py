"""`publish`: the one way to the Hub. It uploads a folder written anew from the loaded model, so nothing stray goes."""

import tempfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import HFValidationError, validate_repo_id

from ..errors import LikewiseError, first_line
from ..formats import CARD, CONFIG
from ..matcher import Matcher, as_matcher, card_in
from ..storage.layouts import EXPORT, MODEL, MODELS, code_files, layout_of
from ..storage.outputs import PathLike
from ..terminal import note
from . import endpoint
from .card import MODEL_PLACEHOLDER, write_folder

_WEIGHTS = (".safetensors", ".bin", ".onnx", ".gguf", ".pt", ".h5", ".msgpack")


def _existing(api: HfApi, repo: str, revision: str | None = None) -> ModelInfo | None:
    try:
        return api.model_info(repo, revision=revision)
    except HfHubHTTPError as error:
        if isinstance(error, RepositoryNotFoundError | RevisionNotFoundError) or error.response.status_code == 404:
            return None
        raise


def _replaced_files(api: HfApi, before: ModelInfo, matcher: Matcher, overwrite: bool, scratch: Path) -> set[str]:
    """The repository's files that belong to a model. Those that say what it is are fetched into `scratch`."""
    names = {sibling.rfilename for sibling in before.siblings or ()}
    for name in (
        name for name in names if name in (CARD, CONFIG, *endpoint.FILES) or ("/" not in name and name.endswith(".py"))
    ):
        api.hf_hub_download(before.id, name, revision=before.sha, local_dir=scratch)
    layout = layout_of(scratch)
    holds_a_model = CONFIG in names or any(name.endswith(_WEIGHTS) for name in names)
    if holds_a_model and not overwrite and (layout is None or layout.entries != matcher.scorer.layout.entries):
        raise LikewiseError(
            f"{before.id} holds {layout.name if layout else 'a model that likewise did not publish'}, "
            "whose weights would be replaced. Choose another name, or pass --overwrite."
        )
    if holds_a_model and layout is None:
        (scratch / CARD).unlink(missing_ok=True)
    ours = (name for name in names if any(each.holds(name.partition("/")[0]) for each in (MODEL, EXPORT, MODELS)))
    return {*ours, *code_files(scratch), *(name for name in endpoint.FILES if endpoint.is_ours(scratch / name))}


def _upload(
    api: HfApi, matcher: Matcher, repo: str, public: bool, overwrite: bool, revision: str | None, message: str
) -> str:
    repo = repo if "/" in repo else f"{api.whoami()['name']}/{repo}"
    on_main = _existing(api, repo)
    if on_main and on_main.private is False and not public:
        raise LikewiseError(f"{repo} exists and is public. Pass --public to publish there, or choose another name.")
    on_branch = _existing(api, repo, revision) if revision and on_main else None
    with tempfile.TemporaryDirectory() as staging, tempfile.TemporaryDirectory() as fetched:
        folder, before = Path(staging), on_branch or on_main
        old = _replaced_files(api, before, matcher, overwrite, Path(fetched)) if before else set()
        published = (card_in(Path(fetched)) or "").replace(repo, MODEL_PLACEHOLDER)
        write_folder(matcher, folder, published, private=False)
        endpoint.write_endpoint_files(matcher.scorer, folder, Path(fetched), repo)
        (folder / CARD).write_bytes((folder / CARD).read_bytes().replace(MODEL_PLACEHOLDER.encode(), repo.encode()))
        files = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*")) if file.is_file()}
        additions = [CommitOperationAdd(name, file) for name, file in files.items()]
        # A loader would take the files of an earlier model for part of this one.
        removals = [CommitOperationDelete(name) for name in sorted(old - set(files))]
        api.create_repo(repo, private=not public, exist_ok=True)
        if revision not in (None, "main") and not on_branch:
            api.create_branch(repo, branch=revision, exist_ok=True)
        api.create_commit(repo, [*additions, *removals], commit_message=message, revision=revision)
    if on_main and on_main.private and public:
        api.update_repo_settings(repo, private=False)
    return f"{api.endpoint}/{repo}"


def _check_token_tables(matcher: Matcher, public: bool) -> None:
    if any(model.settings.alignment_evidence and not model.settings.least_texts for model in matcher.scorer.models):
        fault = (
            "This model comes from format 1, whose token table shows which rare words stood in the training data. "
            "`likewise calibrate` clears that from a single model; make an export or an ensemble again from such ones."
        )
        if public:
            raise LikewiseError(fault)
        note(f"{fault} Do so before you let others read the repository.")


def publish(
    model: Matcher | PathLike,
    repo: str,
    *,
    public: bool = False,
    overwrite: bool = False,
    revision: str | None = None,
    token: str | None = None,
    message: str | None = None,
) -> str:
    """Upload weights, tokenizer, code and card in one commit. Returns the model's URL.

    Args:
        model: a model, an ensemble or an export.
        repo: OWNER/NAME.
        public: let anyone see it.
        overwrite: replace a model of another kind, or one that likewise didn't publish.
        revision: the branch, which is made if need be.
        token: in place of the one from `hf auth login`.
        message: the commit's.
    """
    try:
        validate_repo_id(repo)
    except HFValidationError:
        raise LikewiseError(f"{repo!r} is no repository name. Give OWNER/NAME, in letters, digits and '-_.'.") from None
    if not (token := token or get_token()):
        raise LikewiseError("Publishing needs a Hub token with write access. Run `hf auth login`, or set HF_TOKEN.")
    matcher = as_matcher(model)
    _check_token_tables(matcher, public)
    try:
        return _upload(
            HfApi(token=token), matcher, repo, public, overwrite, revision, message or "Publish a likewise model"
        )
    except LikewiseError:
        raise
    except Exception as error:
        raise LikewiseError(
            f"The upload to {repo} failed ({first_line(error)}). Check the network and that your token may "
            "write there, then publish again."
        ) from error
