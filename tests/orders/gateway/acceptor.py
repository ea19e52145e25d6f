"""A strict QuickFIX acceptor. It prints the type of each request, and sends each valid message given to it in hex.

It is a process of its own, because stopping an acceptor can crash.
"""

import json
import os
import sys

import quickfix

from orders.gateway.fix import dictionary_path


def tell(news):
    print(json.dumps(news), flush=True)


class Application(quickfix.Application):
    def onCreate(self, *_):  # noqa: N802
        pass

    onLogon = onLogout = toApp = fromAdmin = onCreate  # noqa: N815

    def toAdmin(self, message, _):  # noqa: N802
        if message.getHeader().getField(35) == "3":
            tell("refused")

    def fromApp(self, message, _):  # noqa: N802
        tell(message.getHeader().getField(35))


def main(port):
    values = quickfix.Dictionary()
    for name, value in {
        "ConnectionType": "acceptor",
        "SocketAcceptPort": port,
        "AllowedRemoteAddresses": "127.0.0.1",
        "NonStopSession": "Y",
        "UseDataDictionary": "Y",
        "DataDictionary": str(dictionary_path()),
    }.items():
        values.setString(name, value)
    settings, session_id = quickfix.SessionSettings(), quickfix.SessionID("FIX.4.4", "THEIRS", "OURS")
    settings.set(session_id, values)
    acceptor = quickfix.SocketAcceptor(Application(), quickfix.MemoryStoreFactory(), settings)
    acceptor.start()
    dictionary = quickfix.DataDictionary(str(dictionary_path()))
    tell("listening")
    for line in sys.stdin:
        message = quickfix.Message(bytes.fromhex(line).decode(), dictionary, True)
        dictionary.validate(message)
        quickfix.Session.sendToTarget(message, session_id)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
