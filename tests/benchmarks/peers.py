"""What a river user writes today, with nothing in the loop that need not be there."""

from river import metrics


def river_binary(pairs):
    """Updates six metrics with each (label, score), and returns those that ours must equal.

    ROCAUC is updated and read but not returned: ours is exact only up to 4,096 distinct scores.
    """
    accuracy, precision, recall = metrics.Accuracy(), metrics.Precision(), metrics.Recall()
    f1, auc, log_loss = metrics.F1(), metrics.ROCAUC(), metrics.LogLoss()
    for y_true, y_score in pairs:
        y_pred = y_score >= 0.5
        accuracy.update(y_true, y_pred)
        precision.update(y_true, y_pred)
        recall.update(y_true, y_pred)
        f1.update(y_true, y_pred)
        auc.update(y_true, y_score)
        log_loss.update(y_true, y_score)
    auc.get()
    return {
        "accuracy": accuracy.get(),
        "precision": precision.get(),
        "recall": recall.get(),
        "f1": f1.get(),
        "log_loss": log_loss.get(),
    }


def river_regression(pairs):
    mae, mse, r2 = metrics.MAE(), metrics.MSE(), metrics.R2()
    for y_true, y_pred in pairs:
        mae.update(y_true, y_pred)
        mse.update(y_true, y_pred)
        r2.update(y_true, y_pred)
    return {"mae": mae.get(), "mse": mse.get(), "r2": r2.get()}
