from protocol import codec
from protocol.messages import Hello, Labels, Open, Reply, Welcome
from protocol.votes import Vote


class FakeAgent:
    """Joins the office of a `site`, and then says only what it is told to."""

    applies = False  # whether its votes say that it has applied the labels

    def __init__(self, site, name, last_round=0):
        self._site, self._topic, self.heard = site, f"hb/office/from/{name}", []
        for topic in (f"hb/office/to/{name}", "hb/office/all"):
            site.world.listen(topic, lambda payload: self.heard.append(codec.to_agent(payload)))
        self.hello(last_round)

    def hello(self, last_round=0):
        self.say(Hello(1, 1, 1, "", last_round, (), 0))

    def latest(self, kind):
        return next((message for message in reversed(self.heard) if isinstance(message, kind)), None)

    def say(self, message):
        self._site.publish(self._topic, codec.encode(message))

    def vote(self, probs, round=None, **more):
        round = self.latest(Open).round if round is None else round
        applied = self.latest(Labels).labels[-1].number if self.applies and self.latest(Labels) else 0
        self.say(Reply(1, self.latest(Welcome).run, applied, 0, round, Vote(probs, False, **more)))
