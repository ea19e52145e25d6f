import { useRef } from "preact/hooks";
import type { Order } from "../api/types";
import { book } from "../state/orders";
import { repeatOrder } from "../ticket/open";
import { Button } from "../ui/Button";
import { dismiss, showToast, Toast } from "../ui/Toasts";
import { standing, summary } from "./rules";

/** Shows an order in a toast that changes as the order does. */
export const follow = (orderId: string) => showToast(orderId, <OrderToast id={orderId} />);

function OrderToast({ id }: { id: string }) {
  // A new day empties the order book.
  const known = useRef<Order | undefined>(undefined);
  known.current = book.data.value?.get(id) ?? known.current;
  const order = known.current;
  if (!order) return <Toast id={id} tone="waiting" title="Placing your order" />;
  const { label, tone, sentence } = standing(order);
  const edit = () => {
    dismiss(id);
    repeatOrder(order);
  };
  return (
    <Toast id={id} tone={tone} title={`${label} · ${summary(order)}`}>
      <p>{sentence}</p>
      {tone === "bad" && (
        <Button small onClick={edit}>
          Change and try again
        </Button>
      )}
    </Toast>
  );
}
