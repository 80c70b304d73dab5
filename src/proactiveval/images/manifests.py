"""A team's manifests and tags. A manifest is checked once, when it is stored."""

import re
from dataclasses import asdict

from sqlmodel import Session, col, func, select

from proactiveval.competition.site import Site
from proactiveval.errors import InputError, NotFound, TooLarge
from proactiveval.images import formats, holdings
from proactiveval.images.formats import Config, Manifest, parse
from proactiveval.images.scan import Scanned
from proactiveval.images.settings import ImageSettings
from proactiveval.images.uploads import WrongDigest, store_blob
from proactiveval.storage.blobs import DIGEST, digest_of
from proactiveval.storage.columns import now
from proactiveval.storage.tables.images import Image, ImageTag
from proactiveval.storage.tables.teams import Team
from proactiveval.storage.tables.tracks import Track

TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,127}")
MOST_TAGS = 1000


class LackingPart(InputError):
    def __init__(self, digest: str) -> None:
        super().__init__(f"Your team has not uploaded {digest}, which the image needs. Push again.")


def resolve_image(session: Session, team: Team, reference: str) -> str:
    """The manifest digest of a checked, runnable image of the team.

    `reference` is a tag or a digest, alone or after the repository's name. Clean-up cannot take
    the image while this transaction lasts, so add the submission in the same one.
    """
    holdings.lock_team(session, team.id)
    repository = f"{session.get_one(Track, team.track_id).slug}/{team.slug}"
    reference = reference.strip()
    named = re.fullmatch(
        rf"(?:[^/]+/)?{re.escape(repository)}(?::([^@]+))?(?:@(.+))?", reference[:512]
    )
    image = find_image(session, team, (named[2] or named[1] or "latest") if named else reference)
    if image is None:
        tags = ", ".join(list(tags_of(session, team))[:20])
        raise NotFound(
            f"Your team has no image {reference[:200]!r}. "
            + (f"Its tags are: {tags}. " if tags else "")
            + f"Upload one with `proactiveval submit IMAGE` or `docker push HOST/{repository}:TAG`."
        )
    if image.runs is None:
        raise InputError(image.problem)
    return image.runs


def find_image(session: Session, team: Team, tag_or_digest: str) -> Image | None:
    query = select(Image).where(Image.team_id == team.id)
    if DIGEST.fullmatch(tag_or_digest):
        return session.exec(query.where(Image.digest == tag_or_digest)).first()
    if TAG.fullmatch(tag_or_digest):
        tag = _find_tag(session, team, tag_or_digest)
        return find_image(session, team, tag.digest) if tag else None
    return None


def tags_of(session: Session, team: Team) -> dict[str, str]:
    """Each tag's digest, in the order of their names."""
    query = select(ImageTag.name, ImageTag.digest).where(ImageTag.team_id == team.id)
    return dict(sorted(session.exec(query)))


def store_manifest(site: Site, team: Team, data: bytes, reference: str) -> str:
    """Only a runnable image can be tagged. An index's other parts come by digest, and are kept."""
    digest = digest_of(data)
    is_tag = bool(TAG.fullmatch(reference))
    if not is_tag and reference != digest:
        raise WrongDigest(f"The manifest's digest is {digest}. Send it under that, or under a tag.")
    manifest = parse(Manifest, data, "manifest")
    formats.check_no_outside_layers(manifest.parts())
    image = Image(team_id=team.id, digest=digest, media_type=_media_type(manifest))
    if manifest.manifests is not None:
        _check_index(site, team, manifest, image)
    else:
        _check_image(site, team, manifest, image)
    if is_tag and image.runs is None:
        raise InputError(image.problem)
    with site.database.write() as session:
        is_held = digest in holdings.keep_blobs(session, team, [digest, *image.parts])
    if not is_held:
        store_blob(site, team, [data], digest)
    with site.database.write() as session:
        held = holdings.keep_blobs(session, team, [digest, *image.parts])
        for part in (digest, *image.parts):
            if part not in held:
                raise LackingPart(part)
        if image.runs not in (None, digest) and not find_image(session, team, str(image.runs)):
            raise LackingPart(str(image.runs))
        if stored := find_image(session, team, digest):
            stored.sqlmodel_update(image.model_dump(include={"runs", "problem", "layers"}))
            stored.used_at = now()
        else:
            session.add(image)
        if is_tag:
            _move_tag(session, team, reference, digest)
    return digest


def _media_type(manifest: Manifest) -> str:
    is_index = manifest.manifests is not None
    known = formats.INDEX_TYPES if is_index else formats.MANIFEST_TYPES
    if manifest.media_type not in (None, *known) or is_index == (manifest.config is not None):
        raise InputError(
            "This is neither an OCI nor a Docker version 2 image manifest. Build the image with "
            "a current Docker, Podman or BuildKit."
        )
    return manifest.media_type or known[0]


def _check_image(site: Site, team: Team, manifest: Manifest, image: Image) -> None:
    assert manifest.config
    parts = manifest.parts()
    image.parts = [part.digest for part in parts]
    with site.database.write() as session:
        held = holdings.keep_blobs(session, team, image.parts)
        limit = holdings.limits_of(session, team).image_size
    for part in parts:
        if part.digest not in held:
            raise LackingPart(part.digest)
        if part.size != held[part.digest].size:
            raise InputError(f"The manifest gives a wrong size for {part.digest}. Build it again.")
    layers: list[Scanned] = [held[digest] for digest in image.parts[1:]]
    try:
        if manifest.config.size > formats.LARGEST_DOCUMENT:
            raise formats.document_too_large("config")
        config = parse(Config, site.blobs("images").read(manifest.config.digest), "config")
        formats.check_config(config, ImageSettings().image_architecture)
        formats.check_layers(config, layers, limit)
    except InputError as error:
        image.problem = str(error)
    else:
        image.runs, image.layers = image.digest, [asdict(layer) for layer in layers]


def _check_index(site: Site, team: Team, index: Manifest, image: Image) -> None:
    """Resolve `index` to a manifest whose verified config is for the site's platform.

    A platform label only breaks ties: for `FROM --platform=linux/amd64`, BuildKit labels the
    manifest with the builder's own platform. Manifests labelled for other platforms may be absent.
    """
    architecture = ImageSettings().image_architecture
    entries = index.manifests or []
    with site.database.read() as session:
        query = select(Image).where(
            Image.team_id == team.id, col(Image.digest).in_({entry.digest for entry in entries})
        )
        present = {child.digest: child for child in session.exec(query)}
    image.parts = list(present)
    preferred = [entry for entry in entries if not entry.has_foreign_label(architecture)]
    for entry in preferred:
        if entry.digest not in present:
            raise LackingPart(entry.digest)
    others = [entry for entry in entries if not entry.is_attestation()]
    children = [present[entry.digest] for entry in preferred + others if entry.digest in present]
    if runnable := next((child for child in children if child.runs), None):
        image.runs, image.layers = runnable.runs, runnable.layers
    elif preferred or len(children) == 1:
        image.problem = children[0].problem
    else:
        platforms = [entry.platform for entry in entries if entry.platform]
        image.problem = str(formats.wrong_platform(platforms, architecture))


def _find_tag(session: Session, team: Team, name: str) -> ImageTag | None:
    query = select(ImageTag).where(ImageTag.team_id == team.id, ImageTag.name == name)
    return session.exec(query).first()


def _move_tag(session: Session, team: Team, name: str, digest: str) -> None:
    if tag := _find_tag(session, team, name):
        tag.digest = digest
        return
    count = select(func.count()).select_from(ImageTag).where(ImageTag.team_id == team.id)
    if session.exec(count).one() >= MOST_TAGS:
        raise TooLarge(f"Your team has {MOST_TAGS:,} tags. Use one again. {holdings.FREE_SPACE}")
    session.add(ImageTag(team_id=team.id, name=name, digest=digest))
