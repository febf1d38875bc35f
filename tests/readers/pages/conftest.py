import pytest

from remapcli.core.error_policy import STRICT_POLICY
from remapcli.readers.pages.reader import read_pages


@pytest.fixture
def parse_file(tmp_path):
    def write_and_read_pages(file_name, content, error_policy=STRICT_POLICY):
        path = tmp_path / file_name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_pages(path, file_name, error_policy))

    return write_and_read_pages
