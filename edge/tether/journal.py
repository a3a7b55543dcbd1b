"""A survey file as messages: whatever a subscriber has not yet had, in the order that it changed."""

from edge.mapping.survey_file import SurveyFile
from edge.messages.messages import TOPICS, Result, Stamp


def changes(survey: SurveyFile, topic: str, after: int, most: int, stamp: Stamp) -> list[tuple[int, Result]]:
    """Each with its revision. Contacts come without their chips, which have a topic of their own."""
    kind = TOPICS[topic.encode()].kind
    return [(revision, kind(**stamp, **fields)) for revision, fields in survey.changes(topic, after, most)]
