"""What only a real Home Assistant can show of a push service that fails."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.programs import OFFICE


def test_a_push_that_the_service_turns_down_is_a_problem(programs, broker, client, home_assistant):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as service:  # which implements no method
        threading.Thread(target=service.serve_forever, daemon=True).start()
        phone = home_assistant.add_phone("away", f"http://127.0.0.1:{service.server_port}/push")
        top = "web = false\n" + home_assistant.table(programs.folder)
        gateway = programs.gateway(broker, f'{OFFICE}    teaching.phones = ["{phone}"]', top)
        gateway.wait_for_log("connected to Home Assistant")
        programs.wait_until_online()
        client.trigger()
        client.wait_for("hb/office/health", lambda health: [each["kind"] for each in health["problems"]] == ["phone"])
        service.shutdown()
