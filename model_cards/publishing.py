"""`publish`: the one way to the Hub. It uploads a folder written anew from the loaded model, so nothing stray goes."""

import tempfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import HFValidationError, validate_repo_id

from ..errors import LikewiseError, first_line
from ..matcher import Matcher, as_matcher
from ..storage.outputs import PathLike, is_own
from .card import MODEL_PLACEHOLDER, write_folder


def _existing(api: HfApi, repo: str) -> ModelInfo | None:
    try:
        return api.model_info(repo)
    except HfHubHTTPError as error:
        if isinstance(error, RepositoryNotFoundError) or error.response.status_code == 404:
            return None
        raise


def _upload(api: HfApi, folder: Path, repo: str, public: bool, message: str) -> str:
    repo = repo if "/" in repo else f"{api.whoami()['name']}/{repo}"
    before = _existing(api, repo)
    if before and before.private is False and not public:
        raise LikewiseError(f"{repo} exists and is public. Pass --public to publish there, or choose another name.")
    api.create_repo(repo, private=not public, exist_ok=True)
    card = folder / "README.md"
    card.write_bytes(card.read_bytes().replace(MODEL_PLACEHOLDER.encode(), repo.encode()))
    files = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*")) if file.is_file()}
    old = {sibling.rfilename for sibling in (before and before.siblings) or ()} - set(files)
    additions = [CommitOperationAdd(name, file) for name, file in files.items()]
    # A loader would take the files of an earlier model for part of this one.
    removals = [CommitOperationDelete(name) for name in sorted(old) if is_own(name.partition("/")[0])]
    api.create_commit(repo, [*additions, *removals], commit_message=message)
    if before and before.private and public:
        api.update_repo_settings(repo, private=False)
    return f"{api.endpoint}/{repo}"


def publish(
    model: Matcher | PathLike, repo: str, *, public: bool = False, token: str | None = None, message: str | None = None
) -> str:
    """Upload weights, tokenizer, code and card in one commit, privately unless `public`. Returns the model's URL."""
    try:
        validate_repo_id(repo)
    except HFValidationError:
        raise LikewiseError(f"{repo!r} is no repository name. Give OWNER/NAME, in letters, digits and '-_.'.") from None
    if not (token := token or get_token()):
        raise LikewiseError("Publishing needs a Hub token with write access. Run `hf auth login`, or set HF_TOKEN.")
    matcher = as_matcher(model)
    with tempfile.TemporaryDirectory() as staging:
        write_folder(matcher, Path(staging))
        # The user may have added to the card. Without current metrics it describes other weights.
        if not isinstance(model, Matcher) and matcher.metrics and (card := Path(model) / "README.md").is_file():
            (Path(staging) / "README.md").write_bytes(card.read_bytes())
        try:
            return _upload(HfApi(token=token), Path(staging), repo, public, message or "Publish a likewise model")
        except LikewiseError:
            raise
        except Exception as error:
            raise LikewiseError(
                f"The upload to {repo} failed ({first_line(error)}). Check the network and that your token may "
                "write there, then publish again."
            ) from error
