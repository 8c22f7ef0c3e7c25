import pytest
import pytest_asyncio

from tests.end_to_end.cluster import running_cluster
from tests.support.model_server import quote_everything, reply_from_facts


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_cluster(kafka, postgres, tmp_path_factory, request):
    """A module can set CLUSTER to options of `running_cluster`."""
    folder, options = tmp_path_factory.mktemp("cluster"), getattr(request.module, "CLUSTER", {})
    async with running_cluster(kafka, postgres, folder, **options) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """The module's cluster, with the model, mail and payment servers as new."""
    model, mail = shared_cluster.model, shared_cluster.mail
    model.on_extract, model.on_draft = quote_everything, reply_from_facts
    mail.hold = None
    shared_cluster.bank.clear()
    for recorded in (model.requests, mail.received, mail.faults):
        recorded.clear()
    return shared_cluster


@pytest.fixture
def ann(cluster):
    return cluster.user("ann", "agent", "system")
